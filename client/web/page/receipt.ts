// Handing in a receipt, and reading the regulator's signed outcome.
import type { Outcome, User } from "../src/index.js";
import { Activity } from "./activity.js";
import { button, card, element, focusHeading, paragraph } from "./dom.js";
import { names } from "./notice.js";
import { day, isPhrase, type Phrase, say } from "./words.js";

const MAX_RECEIPT_BYTES = 3 << 20; // a call holds 4 MiB, with the receipt's quotes escaped

export function receiptCheck(user: User): HTMLElement {
  const file = element("input", { type: "file", autocomplete: "off" });
  // A spelling checker may send the text elsewhere.
  const pasted = element("textarea", { rows: "3", autocomplete: "off", spellcheck: "false" });
  const activity = new Activity("error.offline", "receipt.unusable");
  const result = element("div", {});
  // Only one of the two is ever filled in, so it is clear which is checked.
  file.addEventListener("change", () => {
    pasted.value = "";
  });
  pasted.addEventListener("input", () => {
    file.value = "";
  });

  async function check(): Promise<void> {
    result.replaceChildren();
    const receipt = file.files?.[0] ?? new Blob([pasted.value.trim()]);
    if (receipt.size === 0) return activity.complain(say("receipt.missing"));
    if (receipt.size > MAX_RECEIPT_BYTES) return activity.complain(say("receipt.tooLarge"));
    const outcome = await user.challenge(await readText(receipt));
    result.replaceChildren(outcomeCard(user, outcome, () => activity.run(check)));
    focusHeading(result);
  }

  return element(
    "details",
    {},
    element("summary", {}, say("receipt.heading")),
    paragraph(say("receipt.text", names(user))),
    element("label", { class: "field" }, say("receipt.file"), file),
    element("label", { class: "field" }, say("receipt.paste"), pasted),
    button(say("receipt.send"), "primary", () => activity.run(check)),
    activity.element,
    result,
  );
}

function headline({ result, faulty, pending, revoked }: Outcome): Phrase {
  if (result === "matches" && faulty) return "outcome.miscounted";
  if (result === "matches" && revoked) return "outcome.matchesRevoked";
  const name = `outcome.${result === "pending" ? pending?.cause : result}`;
  return isPhrase(name) ? name : "outcome.other";
}

function outcomeCard(user: User, outcome: Outcome, again: () => void): HTMLElement {
  const { pending, revoked, subject, date } = outcome;
  const parties = names(user);
  const remarks = new Map(Object.entries(outcome.remarks));
  const features = Object.entries(outcome.features).flatMap(([name, value]) => [
    element("dt", {}, element("bdi", {}, name)),
    element("dd", {}, value ? element("bdi", {}, value) : say("outcome.blank")),
    remarks.has(name) && element("dd", { class: "risk", lang: "en" }, remarks.get(name)),
  ]);
  const file = new Blob([outcome.json], { type: "application/json" });
  const save = { href: URL.createObjectURL(file), download: "outcome.json" };
  return card(
    outcome.faulty ? "bad" : outcome.sound && !revoked ? "good" : "plain",
    say(headline(outcome), parties),
    revoked !== null && paragraph(say("outcome.revoked", { ...parties, date: day(revoked) })),
    pending !== null &&
      paragraph(say(outcome.result === "pending" ? "outcome.wait" : "outcome.waitAudits", parties)),
    pending !== null && paragraph(say("outcome.due", { ...parties, date: day(pending.due) })),
    (pending !== null || outcome.result === "no-answer") && button(say("retry"), "plain", again),
    paragraph(
      subject === null || date === null
        ? say("outcome.signedUnreadable", parties)
        : say("outcome.signed", { ...parties, subject, date: day(date) }),
    ),
    element("blockquote", { lang: "en", dir: "ltr" }, outcome.summary),
    paragraph(say("outcome.modeler")),
    features.length > 0 && element("h3", {}, say("outcome.features")),
    features.length > 0 && element("dl", {}, ...features),
    paragraph(element("a", save, say("outcome.save"))),
  );
}

/** Unlike Blob.text, FileReader honours the byte order mark that Windows editors write. */
function readText(file: Blob): Promise<string> {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(String(reader.result));
    reader.onerror = () => reject(reader.error);
    reader.readAsText(file);
  });
}
