// A cohort's terms as the parties signed them, and answers in those terms' bits.
import { sha256 } from "@noble/hashes/sha2.js";
import { toHex, utf8 } from "./bytes.js";
import { BlindfairError } from "./errors.js";

export const PURPOSES = ["training", "certification", "audit"] as const;
export type Purpose = (typeof PURPOSES)[number];

export interface Attribute {
  name: string;
  categories: string[];
}

/** The words in which an attribute is asked. `labels` and `category_help` go by category. */
export interface Question {
  text: string | null;
  help: string | null;
  labels: Record<string, string>;
  category_help: Record<string, string>;
  /** To ask before `text`. Yes means this category, and only no leads on to the others. */
  first: { category: string; text: string; help: string | null } | null;
}

export interface Translation {
  language: string;
  notice: string | null;
  questions: Record<string, Question>;
}

export interface Fact {
  topic: string;
  text: string;
  /** It tells of a way in which an answer can be learnt. */
  warning: boolean;
  /** It belongs on the first screen, as every warning does. */
  brief?: boolean;
}

/** What the terms imply for a person. */
export interface Explanation {
  facts: Fact[];
  technical: string[];
}

/** All that a person must be shown: the regulator's own text, and then the explanation. */
export interface Notice extends Explanation {
  text: string;
}

/** The fields that a client needs. Terms from earlier releases lack the optional ones. */
export interface Terms {
  name: string;
  notice: string;
  attributes: Attribute[];
  purposes: Purpose[];
  expires: string;
  privacy: { epsilon: number; delta: number; exact: boolean; verdict_epsilon?: number };
  policy: {
    rule: number;
    covariance: number | null;
    equal_opportunity?: number;
    equalised_odds?: number;
    min_disclosed?: number;
  };
  max_attempts: number;
  monitoring?: { systems: string[] } | null;
  page_host?: { name: string; url: string } | null;
  hand_off?: { return_url: string } | null;
  language?: string;
  questions?: Record<string, Question>;
  translations?: Translation[];
  /** In English. `explanations` has it in other languages. */
  explanation?: Explanation | null;
  explanations?: Record<string, Explanation>;
}

/** As Terms.notice_version has it. A submission names it, and is refused if it is another. */
export function noticeVersion({ notice, explanation }: Terms): string {
  const facts = explanation?.facts.map((fact) => fact.text) ?? [];
  const parts = [notice, facts.join("\n"), explanation?.technical.join("\n")];
  return toHex(sha256(utf8(parts.filter(Boolean).join("\n\n")))).slice(0, 16);
}

/** Also under rules that noise cannot serve, as Terms.exact_verdicts has it. */
export function hasExactVerdicts({ privacy, policy }: Terms): boolean {
  const percentages = [
    policy.rule,
    policy.equal_opportunity,
    policy.equalised_odds,
    policy.min_disclosed,
  ];
  return privacy.exact || policy.covariance !== null || percentages.includes(100);
}

/** Attribute to category, both spelled as in the terms. Null, or leaving it out, declines. */
export type Answers = Readonly<Record<string, string | null>>;

/** Attribute by attribute, lowest bit first: 1 + the category's place, or 0 to decline. */
export function answerBits(terms: Terms, answers: Answers): number[] {
  const given = new Map(Object.entries(answers));
  const bits = terms.attributes.flatMap(({ name, categories }) => {
    const answer = given.get(name) ?? null;
    given.delete(name);
    if (answer !== null && !categories.includes(answer)) {
      throw new BlindfairError("input", `The answer for "${name}" is not one of its categories.`);
    }
    const code = answer === null ? 0 : 1 + categories.indexOf(answer);
    const width = categories.length.toString(2).length;
    return Array.from({ length: width }, (_, bit) => (code >> bit) & 1);
  });
  if (given.size > 0) throw new BlindfairError("input", "Answer only the cohort's attributes.");
  return bits;
}

export function purposeMask(terms: Terms, agreed: readonly Purpose[]): number {
  if (!agreed.every((purpose) => terms.purposes.includes(purpose))) {
    throw new BlindfairError("input", `Choose purposes from: ${terms.purposes.join(", ")}.`);
  }
  return PURPOSES.reduce(
    (mask, one, place) => (agreed.includes(one) ? mask | (1 << place) : mask),
    0,
  );
}

export function purposesIn(mask: number): Purpose[] {
  return PURPOSES.filter((_, place) => (mask >> place) & 1);
}
