// The signed terms in the language that a person asks for, as Terms.notice_in and questions_in have it.
import type { Explanation, Question, Terms } from "./terms.js";

/** A part of the terms, with the language that it is really in. */
export type Tagged<Part> = Part & { language: string };

export interface Wording {
  /** The regulator's own words. */
  notice: Tagged<{ text: string }>;
  /** Its sentences hold {regulator} and {modeler}, where the parties' names go. */
  explanation: Tagged<Explanation>;
  /** In the order of the terms' attributes. */
  questions: Tagged<Partial<Question>>[];
}

/** The same tag, or else the first of the same language: es serves es-MX, and the reverse. */
export function closest(wanted: string, offered: readonly string[]): string | undefined {
  const language = (tag: string) => tag.toLowerCase().split("-")[0];
  return (
    offered.find((tag) => tag.toLowerCase() === wanted.toLowerCase()) ??
    offered.find((tag) => language(tag) === language(wanted))
  );
}

/** Those in which the regulator wrote, its own first. */
export function languagesOf(terms: Terms): string[] {
  return [terms.language ?? "en", ...(terms.translations ?? []).map((one) => one.language)];
}

export function wordingIn(terms: Terms, english: Explanation, wanted: string): Wording {
  const own = terms.language ?? "en";
  const language = closest(wanted, languagesOf(terms)) ?? own;
  const translation = terms.translations?.find((one) => one.language === language);
  const explanations = new Map(Object.entries({ en: english, ...terms.explanations }));
  const explained = closest(wanted, [...explanations.keys()]) ?? "en";
  const ownQuestions = new Map(Object.entries(terms.questions ?? {}));
  const translated = new Map(Object.entries(translation?.questions ?? {}));
  return {
    notice: translation?.notice
      ? { language, text: translation.notice }
      : { language: own, text: terms.notice },
    explanation: { ...(explanations.get(explained) ?? english), language: explained },
    questions: terms.attributes.map(({ name }) =>
      translated.has(name)
        ? { ...translated.get(name), language }
        : { ...ownQuestions.get(name), language: own },
    ),
  };
}
