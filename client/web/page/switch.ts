// Which language the page is in: the person's choice, or else their browser's.
import { closest } from "../src/languages.js";
import { button, element } from "./dom.js";
import { isModelMade, language, live, pageLanguages, say, useLanguage } from "./words.js";

let chosen: string | undefined; // the page stores nothing, so this ends with it

export const languageSwitch = element("header", {});

/** `written` are the languages in which the regulator wrote, if the terms are known by now. */
export async function offerLanguages(written: string[] = []): Promise<void> {
  const offered = [...written];
  for (const tag of pageLanguages()) if (!closest(tag, offered)) offered.push(tag);
  const preferred = [...(chosen ? [chosen] : []), ...navigator.languages, ...offered];
  const best = preferred.map((tag) => closest(tag, offered)).find(Boolean) ?? "en";
  const failure = element("div", { role: "alert", class: "complaint" });
  const buttons = new Map(
    offered.map((tag) => [tag, button(nameOf(tag), "plain", () => use(tag))]),
  );

  async function use(tag: string, byChoice = true): Promise<void> {
    if (byChoice) chosen = tag;
    failure.replaceChildren();
    await useLanguage(tag).catch(() => failure.append(say("error.offline")));
    for (const [own, one] of buttons) one.setAttribute("aria-pressed", `${own === language()}`);
  }

  languageSwitch.replaceChildren(
    element("nav", {}, ...buttons.values()),
    failure,
    live(
      () => isModelMade() && element("p", { class: "aside" }, say("language.unreviewed")),
      element("div", {}),
    ),
  );
  await use(best, false);
}

/** In that language itself, for someone who reads no other. */
function nameOf(tag: string): HTMLElement {
  const name = new Intl.DisplayNames([tag], { type: "language" }).of(tag) ?? tag;
  return element("bdi", { lang: tag }, name.charAt(0).toLocaleUpperCase(tag) + name.slice(1));
}
