// The page: take the link out of the address bar, check it, and show what the person can do.
import { fetchSite } from "../src/connection.js";
import { User } from "../src/index.js";
import { splitUrl } from "../src/mailed-url.js";
import { phraseFor } from "./activity.js";
import { Answering } from "./answering.js";
import { howCounted } from "./counted.js";
import { button, type Child, card, element, focusHeading, paragraph } from "./dom.js";
import { holderLink } from "./receipt/holder.js";
import { languageSwitch, offerLanguages } from "./switch.js";
import { type Phrase, say, useWording } from "./words.js";

const WORTH_RETRYING: Phrase[] = [
  "error.offline",
  "error.busy",
  "error.untrusted",
  "error.unexpected",
];

function start(): void {
  const { page, fragment } = splitUrl(location.href);
  history.replaceState(null, "", page);
  open(fragment ? `${page}#${fragment}` : null);
}

async function open(link: string | null): Promise<void> {
  // Each opening has its own element, so a slow one cannot write over a later link's.
  const main = element("main", {}, element("p", { role: "status" }, say("opening")));
  document.body.replaceChildren(languageSwitch, main);
  let parts: Child[];
  try {
    parts = await partsFor(link);
  } catch (error) {
    const phrase = phraseFor(error);
    const retry = button(say("retry"), "primary", () => open(link));
    parts = [failure(phrase, WORTH_RETRYING.includes(phrase) && retry)];
  }
  main.replaceChildren(
    element("h1", { tabindex: "-1" }, say("title")),
    element("div", {}, ...parts),
  );
  focusHeading(main);
}

async function partsFor(link: string | null): Promise<Child[]> {
  // A host that sends no headers cannot forbid framing, so the page does.
  if (!isSecureContext || window.top !== window) return [failure("error.unsafe")];
  const site = await fetchSite(location.href);
  useWording(site.wording);
  await offerLanguages();
  const registryUrl = new URL("registry", site.regulator).href;
  // In a new tab, as leaving this one would lose the link.
  const registry = paragraph(
    element("a", { href: registryUrl, target: "_blank" }, say("registry")),
  );
  if (link === null) {
    return [
      card(
        "plain",
        say("error.noLinkHeading"),
        paragraph(say("error.no-link")),
        paragraph(say("error.useBack")),
      ),
      registry,
    ];
  }
  const user = await User.open(link, { site });
  await offerLanguages(user.languages);
  const host = new URL(user.terms.page_host?.url ?? site.regulator);
  if (host.origin !== location.origin) return [failure("error.wrong-host")];
  const receiptUrl = holderLink(user, site.regulator);
  const toReceipt = paragraph(
    element("a", { href: receiptUrl, target: "_blank" }, say("toReceipt")),
  );
  const status = await user.status();
  return [new Answering(user, status).element, howCounted(user, status), toReceipt, registry];
}

function failure(phrase: Phrase, action?: Child): HTMLElement {
  return card(
    "bad",
    say("error.heading"),
    paragraph(say(phrase)),
    action,
    paragraph(say("error.useBack")),
  );
}

let lastTapped: Node | null = null;

/** A double tap's second half must not press whatever has taken the first button's place. */
function ignoreSecondTap(event: MouseEvent): void {
  if (event.detail > 1 && lastTapped && !lastTapped.isConnected) {
    event.preventDefault();
    event.stopPropagation();
  } else if (event.target instanceof Node) {
    lastTapped = event.target;
  }
}

addEventListener("click", ignoreSecondTap, { capture: true });
addEventListener("hashchange", start); // opening a link in this tab loads no new page
addEventListener("pagehide", (event) => {
  // The next person to press Back must find neither the choices nor the link's powers.
  if (event.persisted) open(null);
});
window.opener = null; // for hosts that send no Cross-Origin-Opener-Policy
start();
