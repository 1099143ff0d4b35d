// Handing in a receipt, and reading the regulator's signed outcome.
import type { Outcome, User } from "../src/index.js";
import { Activity } from "./activity.js";
import { button, card, element, focusHeading, paragraph } from "./dom.js";
import { names } from "./notice.js";
import { day, isPhrase, say } from "./words.js";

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
    result.replaceChildren(outcomeCard(user, await user.challenge(await readText(receipt))));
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

function outcomeCard(user: User, outcome: Outcome): HTMLElement {
  const miscounted = outcome.result === "matches" && !outcome.sound;
  const headline = miscounted ? "outcome.miscounted" : `outcome.${outcome.result}`;
  const remarks = new Map(Object.entries(outcome.remarks));
  const features = Object.entries(outcome.features).flatMap(([name, value]) => [
    element("dt", {}, element("bdi", {}, name)),
    element("dd", {}, value ? element("bdi", {}, value) : say("outcome.blank")),
    remarks.has(name) && element("dd", { class: "risk", lang: "en" }, remarks.get(name)),
  ]);
  const file = new Blob([outcome.json], { type: "application/json" });
  const save = { href: URL.createObjectURL(file), download: "outcome.json" };
  return card(
    outcome.sound ? "good" : "bad",
    say(isPhrase(headline) ? headline : "outcome.other"),
    paragraph(
      say("outcome.signed", { ...names(user), subject: outcome.subject, date: day(outcome.date) }),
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
