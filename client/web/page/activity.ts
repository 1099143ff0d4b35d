// One call at a time, with its progress and its failure said aloud.
import { BlindfairError } from "../src/index.js";
import { type Child, element, paragraph } from "./dom.js";
import { type Phrase, say } from "./words.js";

export class Activity {
  private readonly progress = element("p", { role: "status" });
  private readonly alert = element("div", { role: "alert" });
  readonly element = element("div", { class: "activity" }, this.progress, this.alert);
  busy = false;

  /** What to say if no reply comes, and if the regulator declines, before its own reason. */
  constructor(
    private readonly ifLost: Phrase = "error.unconfirmed",
    private readonly ifRefused: Phrase = "error.refused",
  ) {}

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

  private explain(error: unknown): Child[] {
    if (error instanceof BlindfairError && ["input", "refused"].includes(error.reason)) {
      return [
        paragraph(say(this.ifRefused)),
        element("p", { lang: "en", dir: "ltr" }, error.message),
      ];
    }
    const phrase = phraseFor(error);
    return [paragraph(say(phrase === "error.offline" ? this.ifLost : phrase))];
  }
}

export function phraseFor(error: unknown): Phrase {
  if (!(error instanceof BlindfairError)) return "error.unexpected";
  return error.reason === "input" ? "error.refused" : `error.${error.reason}`;
}
