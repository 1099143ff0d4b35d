// For a person whom the modeler's site sent here: their own link, and the way back.
import type { User } from "../src/index.js";
import { button, element, paragraph } from "./dom.js";
import { names } from "./notice.js";
import { say } from "./words.js";

/** It leads to the very address in the signed terms, so it says nothing of what the person did. */
export function wayBack(user: User, kind: "primary" | "plain"): HTMLElement | false {
  const href = user.returnUrl;
  const label = say("handOff.back", names(user));
  return href !== null && element("a", { href, rel: "noreferrer", class: `go ${kind}` }, label);
}

export function ownLink(user: User): HTMLElement | false {
  const link = user.ownLink;
  if (link === null) return false;
  const shown = element("code", { class: "link", dir: "ltr" }, link);
  const result = element("p", { role: "status" });
  const copy = async () => {
    try {
      await navigator.clipboard.writeText(link);
      result.replaceChildren(say("handOff.copied"));
    } catch {
      getSelection()?.selectAllChildren(shown);
      result.replaceChildren(say("handOff.notCopied"));
    }
  };
  const file = URL.createObjectURL(new Blob([`${link}\n`], { type: "text/plain" }));
  return element(
    "div",
    {},
    element("h3", {}, say("handOff.keepHeading")),
    paragraph(say("handOff.keep", names(user))),
    shown,
    button(say("handOff.copy"), "plain", copy),
    result,
    element("a", { href: file, download: "my-link.txt", class: "go" }, say("handOff.save")),
  );
}
