// What the modeler signed: whom it is about, what was decided, why, and on which information.
import { type Child, card, element, paragraph } from "../dom.js";
import { day, type Phrase, say } from "../words.js";
import type { Fields, Receipt } from "./receipt.js";

export interface Statement {
  subject: string;
  date: string;
  favourable: boolean;
}

/** Null if it does not even say who was told what, and when. */
export function readStatement({ subject, date, decision }: Fields): Statement | null {
  const isDate = typeof date === "string" && /^\d{4}-/.test(date) && Date.parse(date) > 0;
  const isDecision = decision === "favourable" || decision === "unfavourable";
  if (typeof subject !== "string" || !isDate || !isDecision) return null;
  return { subject, date, favourable: decision === "favourable" };
}

/** `isTheirs` is null if the page cannot tell who is reading. */
export function whom({ names }: Receipt, subject: string, isTheirs: boolean | null): HTMLElement {
  const reference = element("p", { class: "reference" }, element("bdi", {}, subject));
  if (isTheirs === false) {
    return card(
      "bad",
      say("receipt.notYours"),
      reference,
      paragraph(say("receipt.notYoursText", names)),
    );
  }
  const advice = say(isTheirs ? "receipt.yours" : "receipt.isItYou", names);
  return card("plain", say("receipt.about"), reference, paragraph(advice));
}

export function decision({ names, fields }: Receipt, { favourable, date }: Statement): Child[] {
  const isOutside = fields.format === "blindfair.outside-receipt";
  const fact = (phrase: Phrase, name: unknown) =>
    typeof name === "string" && paragraph(say(phrase, { ...names, name }));
  return [
    element("h2", {}, say(favourable ? "receipt.favourable" : "receipt.unfavourable", names)),
    paragraph(say("receipt.signed", { ...names, date: day(date) })),
    isOutside ? fact("receipt.job", fields.job_category) : fact("receipt.kind", fields.kind),
    isOutside && fact("receipt.outside", fields.system),
    ...reasons(fields, names),
  ];
}

function reasons(fields: Fields, names: Receipt["names"]): Child[] {
  const [values, labels] = [texts(fields.features), texts(fields.labels)];
  const inWords = listed(fields.reason_words).map(texts);
  const items = listed(fields.reasons).map((feature) => {
    const name = String(feature);
    const words = inWords.find((one) => one.get("feature") === name);
    const used = [element("bdi", {}, labels.get(name) || name), ": ", value(values.get(name))];
    return element(
      "li",
      {},
      words &&
        element("bdi", { class: "reason" }, `${words.get("sentence")} (${words.get("code")})`),
      element("span", {}, ...used),
    );
  });
  if (items.length === 0) return [];
  return [
    element("h3", {}, say("receipt.reasons")),
    element("ol", {}, ...items),
    paragraph(say("receipt.reasonsWord", names)),
  ];
}

/** `remarked` are the features to look at closely. A remark's own text is written for operators. */
export function information({ fields, names }: Receipt, remarked: string[]): Child[] {
  const labels = texts(fields.labels);
  const rows = [...texts(fields.features)].flatMap(([name, text]) => [
    element("dt", {}, element("bdi", {}, labels.get(name) || name)),
    element("dd", {}, value(text)),
    remarked.includes(name) && element("dd", { class: "remark" }, say("receipt.remark")),
  ]);
  if (rows.length === 0) return [];
  return [
    element("h2", {}, say("receipt.information")),
    paragraph(say("receipt.informationText", names)),
    element("dl", {}, ...rows),
  ];
}

function value(text = ""): Node {
  return text.trim() ? element("bdi", {}, text) : say("receipt.blank");
}

export function texts(object: unknown): Map<string, string> {
  const entries = typeof object === "object" && object ? Object.entries(object) : [];
  return new Map(entries.filter(([, text]) => typeof text === "string"));
}

function listed(list: unknown): unknown[] {
  return Array.isArray(list) ? list : [];
}
