// Builds the page into the Python package. With --check, fails if what is there differs.
import { mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { build } from "esbuild";

const BUNDLE = "../../services/blindfair_services/site/bundle";
const MAX_BYTES = 90_000; // uncompressed, in English, and without the cohort's terms

/** Each page is spared phrases that only the other says. */
const withoutPhrases = (unsaid) => ({
  name: "phrases",
  setup: (bundler) =>
    bundler.onLoad({ filter: /wording\.json$/ }, ({ path }) => {
      const phrases = Object.entries(JSON.parse(readFileSync(path, "utf8")));
      const kept = phrases.filter(([name]) => !unsaid.test(name));
      return { contents: JSON.stringify(Object.fromEntries(kept)), loader: "json" };
    }),
});

async function bundled(source, plugins = []) {
  const built = await build({
    entryPoints: [source],
    bundle: true,
    minify: true,
    format: "iife",
    target: ["chrome93", "firefox92", "safari15.4"],
    write: false,
    plugins,
  });
  return built.outputFiles[0].contents;
}

const files = new Map([
  ["page.css", await bundled("page/page.css")],
  ["index.html", readFileSync("page/index.html")],
  ["page.js", await bundled("page/main.ts", [withoutPhrases(/^(receipt|result|report)\./)])],
  ["receipt.html", readFileSync("page/receipt/receipt.html")],
  ["receipt.js", await bundled("page/receipt/main.ts", [withoutPhrases(/^counted\./)])],
]);

for (const page of [
  ["index.html", "page.js", "page.css"],
  ["receipt.html", "receipt.js", "page.css"],
]) {
  const loaded = page.reduce((sum, name) => sum + files.get(name).length, 0);
  if (loaded > MAX_BYTES) throw new Error(`${page[0]} takes ${loaded} bytes, over ${MAX_BYTES}.`);
  console.log(`${page[0]} takes ${loaded} bytes.`);
}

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
