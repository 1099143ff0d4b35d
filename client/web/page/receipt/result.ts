// What the regulator found, what that means, and what to do next.
import type { Finding, Outcome } from "../../src/outcome.js";
import { button, type Child, card, element, list, paragraph } from "../dom.js";
import { day, isPhrase, type Phrase, say } from "../words.js";

type Names = { regulator: string; modeler: string };

/** Each has the phrases result.NAME, result.NAME.means and result.NAME.next. */
function nameOf({ result, pending, revoked, faulty, audits }: Outcome): string {
  if (result === "pending") return pending?.cause === "queued" ? "queued" : "unreachable";
  if (result === "matches") return faulty ? "miscounted" : revoked ? "revoked" : "matches";
  if (result !== "not-counted") return result;
  if (!faulty) return "second-decision";
  return audits.length > 0 ? "not-counted" : "uncountable";
}

function phrase(name: string): Phrase {
  if (isPhrase(name)) return name;
  throw new Error(`No phrase ${name}.`); // the daemon that signs results also serves this page
}

export interface Context {
  names: Names;
  /** The receipt is known to be another person's, so nothing about it is good news for the reader. */
  isAnothers: boolean;
  again: () => void;
}

export function resultCard(outcome: Outcome, { names, isAnothers, again }: Context): HTMLElement {
  const { subject, revoked, pending, certificate, audits } = outcome;
  const name = `result.${nameOf(outcome)}`;
  const isGood = outcome.sound && !revoked && !isAnothers && outcome.result !== "not-audited";
  return card(
    outcome.faulty ? "bad" : isGood ? "good" : "plain",
    say(phrase(name), names),
    subject !== null &&
      paragraph(
        element(
          "strong",
          {},
          say(isAnothers ? "result.aboutAnother" : "result.about", { subject }),
        ),
      ),
    paragraph(say(phrase(`${name}.means`), names)),
    revoked !== null && paragraph(say("result.revokedOn", { ...names, date: day(revoked) })),
    ...counting(audits, names),
    pending !== null && paragraph(say("result.due", { ...names, date: day(pending.due) })),
    !outcome.sound && outcome.result !== "cannot-check" && paragraph(say("result.kept", names)),
    element("h3", {}, say("result.next")),
    paragraph(say(phrase(`${name}.next`), names)),
    (pending !== null || outcome.result === "no-answer") &&
      button(say("result.again"), "plain", again),
    paragraph(download(outcome.json, "result.json", say("result.save"))),
    certificate !== null &&
      paragraph(
        element(
          "a",
          { href: `registry/${certificate}`, target: "_blank" },
          say("result.certificate"),
        ),
      ),
  );
}

function counting(audits: Finding[], names: Names): Child[] {
  if (audits.length === 0) return [];
  const findings = audits.map(({ result, issued, limit, other_decisions: others }) => {
    const values = { ...names, date: day(issued), count: String(limit) };
    return element(
      "span",
      {},
      say(phrase(`report.${limit ? "limit" : result}`), values),
      " ",
      others > 0 && say("report.others", { ...names, count: String(others) }),
    );
  });
  return [
    element("h3", {}, say("report.heading")),
    paragraph(say("report.text", names)),
    list(findings),
  ];
}

export function download(json: string, name: string, label: Node): HTMLElement {
  const href = URL.createObjectURL(new Blob([json], { type: "application/json" }));
  return element("a", { href, download: name }, label);
}
