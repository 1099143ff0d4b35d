// The page's phrases, in the language that the person reads. A host can reword any of them.
import { fetchWording } from "../src/connection.js";
import { closest } from "../src/languages.js";
import { type Child, element } from "./dom.js";
import english from "./wording.json" with { type: "json" };

export type Phrase = keyof typeof english;
type Wording = Record<string, string>;

/** Each but English is a file beside the page, so nobody loads a language that they do not read. */
const SHIPPED = ["en", "es", "zh", "ar"];
const RIGHT_TO_LEFT = /^(ar|ckb|dv|fa|he|ps|sd|ug|ur|yi)(-|$)/;

let hosts = new Map<string, Wording>();
let translated: Wording = {};
let current = "en";
let wanted = current;
const rewrites: (() => void)[] = [];

export function useWording(wordings: Wording | Wording[] = []): void {
  const given = [wordings].flat().filter((wording) => Object.keys(wording).length > 0);
  hosts = new Map(given.map((wording) => [wording.language ?? "en", wording]));
}

export function pageLanguages(): string[] {
  return [...hosts.keys(), ...SHIPPED];
}

export function language(): string {
  return current;
}

/** Whether the phrases are a translation that came with the page. */
export function isModelMade(): boolean {
  return (closest(current, SHIPPED) ?? "en") !== "en";
}

/** Rewrites the page where it stands, so that nothing that was chosen or shown is lost. */
export async function useLanguage(tag: string): Promise<void> {
  wanted = tag;
  const shipped = closest(tag, SHIPPED) ?? "en";
  const loaded = shipped === "en" ? {} : await fetchWording(location.href, shipped);
  if (wanted !== tag) return;
  current = tag;
  translated = { ...loaded, ...hosts.get(closest(tag, [...hosts.keys()]) ?? "") };
  document.documentElement.lang = tag;
  document.documentElement.dir = translated.direction ?? direction(tag);
  document.title = translated.title ?? english.title;
  for (const rewrite of [...rewrites]) rewrite();
}

function direction(tag: string): string {
  return RIGHT_TO_LEFT.test(tag) ? "rtl" : "ltr";
}

/** Content that is made again whenever the language changes. */
export function live(make: () => Child, holder: HTMLElement = element("span", {})): HTMLElement {
  const rewrite = () => holder.replaceChildren(make() || "");
  rewrites.push(rewrite);
  rewrite();
  return holder;
}

/** Text in a language that may not be the page's. */
export function inLanguage(tag: string, ...children: Child[]): HTMLElement {
  const own = tag === current ? {} : { lang: tag, dir: "auto" };
  return element("span", own, ...children);
}

export function isPhrase(name: string): name is Phrase {
  return name in english;
}

export function say(phrase: Phrase, values: Record<string, string | Node> = {}): HTMLElement {
  return live(() => {
    const text = translated[phrase];
    return inLanguage(text ? current : "en", ...fill(text ?? english[phrase], values));
  });
}

/** Each value is set apart, so that no name can turn the sentence around it backwards. */
export function fill(sentence: string, values: Record<string, string | Node>): Child[] {
  return sentence.split(/\{(\w+)\}/).map((part, place) => {
    if (place % 2 === 0) return part;
    const value = new Map(Object.entries(values)).get(part);
    return value === undefined ? `{${part}}` : element("bdi", {}, value);
  });
}

export function day(moment: Date | string, time: { timeStyle?: "short" } = {}): HTMLElement {
  // The signed documents' calendar, which is not every language's default.
  const style = { dateStyle: "long", calendar: "gregory", ...time } as const;
  return live(() => new Date(moment).toLocaleString(current, style));
}
