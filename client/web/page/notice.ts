// Who is asking and why. It says what Terms.plain_notice says, in phrases that can be translated.
import type { Party, User } from "../src/index.js";
import { type Child, element, list, paragraph } from "./dom.js";
import { day, say } from "./words.js";

const VERDICT_EPSILON = 0.6; // of terms that do not state it
const VERDICT_DELTA = 1e-13;

export function names(user: User): { regulator: string; modeler: string } {
  return { regulator: user.regulator.name, modeler: user.modeler.name };
}

export function notice(user: User): HTMLElement {
  const { terms } = user;
  const anyExact = terms.purposes.some((purpose) => user.isExact(purpose));
  return element(
    "section",
    {},
    element("h2", {}, say("notice.heading")),
    paragraph(say("notice.who", names(user))),
    paragraph(say("notice.quote", names(user))),
    element("blockquote", { dir: "auto" }, terms.notice),
    element("h2", {}, say("notice.safety")),
    list([
      say("notice.split", names(user)),
      anyExact ? element("strong", {}, say("notice.exact")) : say("notice.noise"),
      say("notice.host", { host: terms.page_host?.name ?? user.regulator.name }),
      say("notice.erasure", { date: day(terms.expires) }),
    ]),
    element(
      "details",
      {},
      element("summary", {}, say("technical.heading")),
      list([
        say("technical.shares"),
        sharedBudget(user),
        verdictBudget(user),
        say("technical.cohort", { name: terms.name }),
        say("technical.regulator", identified(user.regulator)),
        say("technical.modeler", identified(user.modeler)),
      ]),
    ),
  );
}

function sharedBudget({ terms }: User): Child {
  const [first, second] = terms.purposes.filter((purpose) => purpose !== "certification");
  if (first === undefined || terms.privacy.exact) return false;
  const { epsilon, delta } = terms.privacy;
  return say(`technical.${second ? "both" : first}`, {
    epsilon: figure(epsilon),
    delta: figure(delta),
  });
}

function verdictBudget(user: User): Child {
  const { purposes, privacy, max_attempts: attempts } = user.terms;
  if (!purposes.includes("certification")) return false;
  return say(user.isExact("certification") ? "technical.exactVerdicts" : "technical.verdicts", {
    attempts: figure(attempts),
    epsilon: figure(attempts * (privacy.verdict_epsilon ?? VERDICT_EPSILON)),
    delta: figure(attempts * VERDICT_DELTA),
  });
}

function identified({ name, fingerprint }: Party) {
  return { name, fingerprint: element("code", {}, fingerprint) };
}

function figure(value: number): string {
  return String(Number(value.toPrecision(6)));
}
