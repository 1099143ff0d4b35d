// The receipt's page: open a link or a file, show what was signed, and have it checked.
import { fetchSite } from "../../src/connection.js";
import { BlindfairError } from "../../src/errors.js";
import { splitUrl } from "../../src/mailed-url.js";
import { button, type Child, card, element, focusHeading, paragraph } from "../dom.js";
import { languageSwitch, offerLanguages } from "../switch.js";
import { live, type Phrase, say, useWording } from "../words.js";
import { type IsHolder, readHolder } from "./holder.js";
import { fromFile, fromFragment, Unusable } from "./reading.js";
import { Receipt } from "./receipt.js";
import { download, resultCard } from "./result.js";
import { decision, information, readStatement, texts, whom } from "./statement.js";

async function start(): Promise<void> {
  const { page, fragment } = splitUrl(location.href);
  // The receipt stays in the address, so that the person can reload it and come back to it.
  history.replaceState(null, "", fragment ? `${page}#${fragment}` : page);
  const main = element("main", {}, element("p", { role: "status" }, say("working")));
  document.body.replaceChildren(languageSwitch, main);
  const shown = element("div", {});
  const holder = readHolder(fragment);
  let picker: Child = false;
  try {
    useWording((await fetchSite(page)).wording);
  } catch {} // the page's own phrases will do
  await offerLanguages();
  if (!isSecureContext || window.top !== window) {
    shown.append(failure("error.unsafe"));
  } else if (fragment && !holder) {
    const opened = await show(shown, () => fromFragment(fragment), null);
    if (!opened) shown.append(paragraph(element("a", { href: "receipt" }, say("receipt.useFile"))));
  } else {
    picker = choice((file) => show(shown, () => fromFile(file), holder), shown);
  }
  const heading = element("h1", { tabindex: "-1" }, say("receipt.title"));
  live(() => {
    document.title = heading.textContent;
    return false;
  });
  main.replaceChildren(heading, picker || "", shown);
  focusHeading(main);
}

function choice(open: (file: Blob) => unknown, shown: HTMLElement): HTMLElement {
  const file = element("input", { type: "file", autocomplete: "off" });
  // A spelling checker may send the text elsewhere.
  const pasted = element("textarea", { rows: "2", autocomplete: "off", spellcheck: "false" });
  // Only one of the two is ever filled in, and what is shown is always about that one.
  file.addEventListener("change", () => {
    pasted.value = "";
    shown.replaceChildren();
    if (file.files?.[0]) open(file.files[0]);
  });
  pasted.addEventListener("input", () => {
    file.value = "";
    shown.replaceChildren();
  });
  return element(
    "section",
    {},
    paragraph(say("receipt.choose")),
    element("label", { class: "field" }, say("receipt.file"), file),
    element("label", { class: "field" }, say("receipt.paste"), pasted),
    button(say("receipt.open"), "plain", () => open(file.files?.[0] ?? new Blob([pasted.value]))),
  );
}

/** Returns whether there was a receipt to show. */
async function show(shown: HTMLElement, read: () => Promise<string>, holder: IsHolder | null) {
  // Each receipt has its own element, so a slow one cannot write over a later one's.
  const own = element("div", {}, element("p", { role: "status" }, say("working")));
  shown.replaceChildren(own);
  try {
    const parts = partsFor(await Receipt.open(await read(), location.href), holder);
    own.replaceChildren(element("div", {}, ...parts));
    return true;
  } catch (error) {
    const retry = button(say("retry"), "primary", () => show(shown, read, holder));
    own.replaceChildren(
      error instanceof Unusable
        ? failure(`receipt.${error.problem}`)
        : failure(trouble(error), retry),
    );
    return false;
  } finally {
    focusHeading(own);
  }
}

function partsFor(receipt: Receipt, holder: IsHolder | null): Child[] {
  const { names, fields } = receipt;
  const statement = readStatement(fields);
  const isTheirs = statement && (holder?.(statement.subject, receipt.modelerFingerprint) ?? null);
  const used = element("section", {});
  const showUsed = (remarks: unknown) =>
    used.replaceChildren(element("div", {}, ...information(receipt, [...texts(remarks).keys()])));
  showUsed(fields.remarks);

  const result = element("div", {});
  const status = element("p", { role: "status" });
  async function check(): Promise<void> {
    result.replaceChildren(status);
    status.replaceChildren(say("receipt.checking", names));
    try {
      const outcome = await receipt.check();
      result.replaceChildren(
        resultCard(outcome, { names, isAnothers: isTheirs === false, again: check }),
      );
      if (outcome.result !== "invalid-receipt") showUsed(outcome.remarks); // not the modeler's own
    } catch (error) {
      const reason = paragraph(say(trouble(error), names));
      result.replaceChildren(
        card("plain", say("receipt.unchecked"), reason, button(say("retry"), "primary", check)),
      );
    }
    focusHeading(result);
  }
  const isOutside = fields.format === "blindfair.outside-receipt";
  result.append(
    card(
      "plain",
      say("receipt.checkHeading"),
      paragraph(say(isOutside ? "receipt.checkCounting" : "receipt.checkModel", names)),
      button(say("receipt.check"), "primary", check),
      paragraph(say("receipt.checkPrivacy", names)),
    ),
  );

  return [
    ...(statement
      ? [whom(receipt, statement.subject, isTheirs), ...decision(receipt, statement)]
      : [card("plain", say("receipt.unreadable", names))]),
    result,
    used,
    element(
      "footer",
      {},
      paragraph(download(receipt.json, "receipt.json", say("receipt.save"))),
      paragraph(say("receipt.private")),
    ),
  ];
}

/** A fixed phrase. What a server says in its own words is written for operators. */
function trouble(error: unknown): Phrase {
  if (!(error instanceof BlindfairError)) return "error.unexpected";
  if (error.reason === "offline") return "error.offline";
  return error.reason === "input" ? "receipt.notTaken" : "receipt.busy";
}

function failure(phrase: Phrase, action?: Child): HTMLElement {
  return card("bad", say("receipt.unusable"), paragraph(say(phrase)), action);
}

addEventListener("hashchange", start); // opening a link in this tab loads no new page
start();
