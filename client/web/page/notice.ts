// Who is asking, and the cohort's signed notice, word for word. The first screen has its gist.
import type { Fact, Party, User } from "../src/index.js";
import { type Child, element, list, paragraph } from "./dom.js";
import { fill, inLanguage, language, live, say } from "./words.js";

export function names(user: User): { regulator: string; modeler: string } {
  return { regulator: user.regulator.name, modeler: user.modeler.name };
}

export function notice(user: User): HTMLElement {
  const explanation = () => user.wordingIn(language()).explanation;
  const signed = (text: string) => inLanguage(explanation().language, ...fill(text, names(user)));
  const fact = ({ text, warning }: Fact) =>
    warning ? element("strong", {}, signed(text)) : signed(text);
  const facts = (which: (fact: Fact) => boolean) =>
    block(() => list(explanation().facts.filter(which).map(fact)));
  const isUpFront = ({ brief, warning }: Fact) => Boolean(brief || warning);
  // An earlier release's notice marks no gist, says less, and calls the parties by their roles.
  const isEarlier = !user.notice.facts.some(({ brief }) => brief);

  return element(
    "section",
    {},
    element("h2", {}, say("notice.heading")),
    paragraph(say("notice.who", names(user))),
    isEarlier ? paragraph(say("notice.split", names(user))) : facts(isUpFront),
    paragraph(say("notice.quote", names(user))),
    block(() => {
      const own = user.wordingIn(language()).notice;
      return element("blockquote", { lang: own.language, dir: "auto" }, own.text);
    }),
    isEarlier && facts(() => true),
    !isEarlier &&
      folded(
        say("notice.safety"),
        facts((one) => !isUpFront(one)),
      ),
    folded(
      say("technical.heading"),
      block(() =>
        list([
          ...explanation().technical.map(signed),
          say("technical.shares"),
          say("technical.cohort", { name: user.terms.name }),
          say("technical.regulator", identified(user.regulator)),
          say("technical.modeler", identified(user.modeler)),
        ]),
      ),
    ),
  );
}

function block(make: () => Child): HTMLElement {
  return live(make, element("div", {}));
}

function folded(summary: Node, content: Node): HTMLElement {
  return element("details", {}, element("summary", {}, summary), content);
}

function identified({ name, fingerprint }: Party) {
  return { name, fingerprint: element("code", {}, fingerprint) };
}
