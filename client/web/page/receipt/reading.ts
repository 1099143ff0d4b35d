// A receipt's JSON, from a link (blindfair/receipt/link.py), its own file or its printable page.
import { buffer, concat, fromBase64, toText } from "../../src/bytes.js";
import { splitUrl } from "../../src/mailed-url.js";

const MAX_LINK = 8_000;
const MAX_LINKED_BYTES = 128 << 10; // once decompressed
const MAX_FILE_BYTES = 8 << 20; // a printable page holds its receipt more than once
const VERSION = "1";
// Users' text cannot look like this, as a page escapes its quotes.
const IN_PAGE = /href="data:application\/json;base64,([\w+/=]+)"/;

export type Problem = "cutOff" | "oldBrowser" | "tooLarge" | "notOne" | "stranger" | "altered";

/** What was handed in is no receipt that a supervised modeler signed. */
export class Unusable extends Error {
  constructor(readonly problem: Problem) {
    super(problem);
  }
}

export function fromBase64Url(text: string): Uint8Array {
  return fromBase64(text.replaceAll("-", "+").replaceAll("_", "/"));
}

export async function fromFragment(fragment: string): Promise<string> {
  if (typeof DecompressionStream === "undefined") throw new Unusable("oldBrowser");
  if (fragment.length > MAX_LINK) throw new Unusable("tooLarge");
  if (!fragment.endsWith(VERSION)) throw new Unusable("cutOff");
  try {
    return toText(await inflate(fromBase64Url(fragment.slice(0, -1))));
  } catch (error) {
    throw error instanceof Unusable ? error : new Unusable("cutOff");
  }
}

export async function fromFile(file: Blob): Promise<string> {
  if (file.size > MAX_FILE_BYTES) throw new Unusable("tooLarge");
  const text = (await readText(file)).trim();
  if (text.startsWith("{")) return text;
  const [, embedded] = IN_PAGE.exec(text) ?? [];
  if (embedded) {
    try {
      return toText(fromBase64(embedded));
    } catch {
      throw new Unusable("notOne");
    }
  }
  const { page, fragment } = splitUrl(text.replace(/\s/g, "")); // mail breaks long lines
  if (/^https?:.*\/receipt$/i.test(page)) return fromFragment(fragment);
  throw new Unusable("notOne");
}

async function inflate(packed: Uint8Array): Promise<Uint8Array> {
  const stream = new Blob([buffer(packed)]).stream();
  const reader = stream.pipeThrough(new DecompressionStream("deflate")).getReader();
  let content: Uint8Array = new Uint8Array();
  for (let part = await reader.read(); !part.done; part = await reader.read()) {
    if (content.length + part.value.length > MAX_LINKED_BYTES) throw new Unusable("tooLarge");
    content = concat(content, part.value);
  }
  return content;
}

/** Unlike Blob.text, FileReader honours the byte order mark that Windows editors write. */
function readText(file: Blob): Promise<string> {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(String(reader.result));
    reader.onerror = () => reject(new Unusable("notOne"));
    reader.readAsText(file);
  });
}
