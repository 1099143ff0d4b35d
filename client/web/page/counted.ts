// Asking how the monthly checks counted the decision about this person.
import type { SpotFinding, Status, User } from "../src/index.js";
import { Activity, phraseFor } from "./activity.js";
import { button, type Child, card, element, focusHeading, paragraph } from "./dom.js";
import { names } from "./notice.js";
import { day, say } from "./words.js";

const COUNTED = { accepted: "accepted", refused: "refused", "no decision": "undecided" } as const;

/** Only for someone who comes back after answering, where decisions are monitored. */
export function howCounted(user: User, { state, purposes }: Status): Child {
  const { monitoring, purposes: offered } = user.terms;
  const isMonitored =
    monitoring && (offered.includes("certification") || monitoring.systems.length);
  if (!isMonitored || state !== "submitted" || !purposes.includes("audit")) return false;
  const activity = new Activity("error.offline");
  const result = element("div", {});

  async function ask(): Promise<void> {
    result.replaceChildren();
    const check = await user.howCounted().catch((error) => {
      if (phraseFor(error) !== "error.refused") throw error;
    });
    if (!check) return activity.complain(say("counted.unavailable", names(user)));
    const { findings, json } = check;
    const file = new Blob([json], { type: "application/json" });
    const save = { href: URL.createObjectURL(file), download: "how-i-was-counted.json" };
    result.replaceChildren(
      ...findings.map((finding) => findingCard(user, finding, findings.length > 1)),
      paragraph(element("a", save, say("counted.save"))),
    );
    focusHeading(result);
  }

  return element(
    "details",
    {},
    element("summary", {}, say("counted.heading")),
    paragraph(say("counted.text", names(user))),
    paragraph(say("counted.seen", names(user))),
    button(say("counted.ask"), "primary", () => activity.run(ask)),
    activity.element,
    result,
  );
}

function findingCard(user: User, finding: SpotFinding, isOneOfMany: boolean): HTMLElement {
  const { name, result, counted, since, until, due } = finding;
  const parties = names(user);
  const kind = isOneOfMany && paragraph(say("counted.kind", { name }));
  if (result !== "counted") {
    const date = day(due ?? until ?? new Date());
    return card(
      result === "no-answer" || result === "left-out" ? "bad" : "plain",
      say(`counted.${result}.heading`, parties),
      kind,
      paragraph(say(`counted.${result}.text`, { ...parties, date })),
    );
  }
  const window: Child =
    since !== null &&
    until !== null &&
    paragraph(say("counted.window", { since: day(since), until: day(until) }));
  // Not green: only the person knows whether this is what they were told.
  return card(
    "plain",
    say(`counted.${COUNTED[counted ?? "no decision"]}`),
    kind,
    window,
    paragraph(say("counted.compare", parties)),
  );
}
