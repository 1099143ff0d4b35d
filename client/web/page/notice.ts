// Who is asking, and the cohort's signed notice, word for word.
import type { Party, User } from "../src/index.js";
import { element, list, paragraph } from "./dom.js";
import { say } from "./words.js";

export function names(user: User): { regulator: string; modeler: string } {
  return { regulator: user.regulator.name, modeler: user.modeler.name };
}

export function notice(user: User): HTMLElement {
  const { text, facts, technical } = user.notice;
  return element(
    "section",
    {},
    element("h2", {}, say("notice.heading")),
    paragraph(say("notice.who", names(user))),
    paragraph(say("notice.quote", names(user))),
    element("blockquote", { dir: "auto" }, text),
    element("h2", {}, say("notice.safety")),
    paragraph(say("notice.split", names(user))),
    list(facts.map((fact) => signed(fact.text, fact.warning))),
    element(
      "details",
      {},
      element("summary", {}, say("technical.heading")),
      list([
        ...technical.map((line) => signed(line)),
        say("technical.shares"),
        say("technical.cohort", { name: user.terms.name }),
        say("technical.regulator", identified(user.regulator)),
        say("technical.modeler", identified(user.modeler)),
      ]),
    ),
  );
}

/** The signed sentences are English, whatever the page's language. */
function signed(text: string, warning = false): HTMLElement {
  return element(warning ? "strong" : "span", { lang: "en", dir: "ltr" }, text);
}

function identified({ name, fingerprint }: Party) {
  return { name, fingerprint: element("code", {}, fingerprint) };
}
