// One call at a time, with its progress and its failure said aloud.
import { BlindfairError } from "../src/index.js";
import { type Child, element, paragraph } from "./dom.js";
import { type Phrase, say } from "./words.js";

export class Activity {
  private readonly progress = element("p", { role: "status" });
  private readonly alert = element("div", { role: "alert" });
  readonly element = element("div", { class: "activity" }, this.progress, this.alert);
  busy = false;

  /** What to say if no reply comes. */
  constructor(private readonly ifLost: Phrase = "error.unconfirmed") {}

  async run(work: () => Promise<void>): Promise<void> {
    if (this.busy) return;
    this.busy = true;
    this.alert.replaceChildren();
    this.progress.replaceChildren(say("working"));
    try {
      await work();
    } catch (error) {
      this.complain(...this.explain(error));
    } finally {
      this.busy = false;
      this.progress.replaceChildren();
    }
  }

  complain(...parts: Child[]): void {
    this.alert.replaceChildren(element("div", { class: "card bad" }, ...parts));
    this.alert.scrollIntoView({ block: "nearest" });
  }

  /** A fixed phrase. What a server says in its own words is written for operators. */
  private explain(error: unknown): Child[] {
    const phrase = phraseFor(error);
    return [paragraph(say(phrase === "error.offline" ? this.ifLost : phrase))];
  }
}

export function phraseFor(error: unknown): Phrase {
  if (!(error instanceof BlindfairError)) return "error.unexpected";
  return error.reason === "input" ? "error.refused" : `error.${error.reason}`;
}
