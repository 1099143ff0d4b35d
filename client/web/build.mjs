// Builds the page into the Python package. With --check, fails if what is there differs.
import { mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { buildSync } from "esbuild";

const BUNDLE = "../../services/blindfair_services/site/bundle";
const MAX_BYTES = 90_000; // uncompressed, in English, and without the cohort's terms

const built = buildSync({
  entryPoints: [
    { in: "page/main.ts", out: "page" },
    { in: "page/page.css", out: "page" },
  ],
  outdir: BUNDLE,
  bundle: true,
  minify: true,
  format: "iife",
  target: ["chrome87", "firefox90", "safari15"],
  write: false,
});
const files = new Map(built.outputFiles.map((file) => [basename(file.path), file.contents]));
files.set("index.html", readFileSync("page/index.html"));

const loaded = [...files.values()].reduce((sum, content) => sum + content.length, 0);
if (loaded > MAX_BYTES) throw new Error(`The page takes ${loaded} bytes, over ${MAX_BYTES}.`);

files.set("wording.json", readFileSync("page/wording.json"));
for (const name of readdirSync("page/languages")) {
  files.set(`wording.${name}`, readFileSync(join("page/languages", name)));
}
const licences = ["curves", "hashes"].map(
  (name) => `@noble/${name}\n\n${readFileSync(`node_modules/@noble/${name}/LICENSE`, "utf8")}`,
);
files.set("licences.txt", Buffer.from(licences.join("\n\n")));

if (process.argv.includes("--check")) {
  const same = (name) =>
    files.has(name) && readFileSync(join(BUNDLE, name)).equals(files.get(name));
  const stored = readdirSync(BUNDLE);
  if (stored.length !== files.size || !stored.every(same)) {
    throw new Error("The committed page differs from its source. Run: npm run build");
  }
} else {
  rmSync(BUNDLE, { recursive: true, force: true });
  mkdirSync(BUNDLE);
  for (const [name, content] of files) writeFileSync(join(BUNDLE, name), content);
}
console.log(`The page takes ${loaded} bytes.`);
