// The page's phrases. A host replaces any of them through site.json.
import { element } from "./dom.js";
import own from "./wording.json" with { type: "json" };

export type Phrase = keyof typeof own;

let phrases = own;

export function useWording(replacements: Record<string, string>): void {
  phrases = { ...own, ...replacements };
  document.documentElement.lang = phrases.language;
  document.documentElement.dir = phrases.direction;
  document.title = phrases.title;
}

export function isPhrase(name: string): name is Phrase {
  return name in own;
}

/** Each value is set apart, so that no name can turn the sentence around it backwards. */
export function say(phrase: Phrase, values: Record<string, string | Node> = {}): DocumentFragment {
  const sentence = document.createDocumentFragment();
  for (const [place, part] of phrases[phrase].split(/\{(\w+)\}/).entries()) {
    const isPlaceholder = place % 2 === 1;
    sentence.append(isPlaceholder ? element("bdi", {}, values[part] ?? "") : part);
  }
  return sentence;
}

export function day(moment: Date | string): string {
  return new Date(moment).toLocaleDateString(phrases.language, { dateStyle: "long" });
}
