// The life of an answer: send it, come back, correct it, withdraw it.
import {
  type Answers,
  BlindfairError,
  type Purpose,
  type Status,
  type User,
} from "../src/index.js";
import { Activity } from "./activity.js";
import { button, type Child, card, element, focusHeading, list, paragraph } from "./dom.js";
import { form } from "./form.js";
import { ownLink, wayBack } from "./hand-off.js";
import { names, notice } from "./notice.js";
import { day, say } from "./words.js";

/** What became of a change that the person began and then left. */
type Left = "unchanged" | "doubtful";

const ENDED: Status["state"][] = ["expired", "ticket-used", "ticket-expired"];

export class Answering {
  private hasFailedToSend = false;
  readonly element = element("div", {});

  constructor(
    private readonly user: User,
    private status: Status,
  ) {
    this.element.append(...this.parts());
  }

  private parts(left?: Left): HTMLElement[] {
    const { user, status } = this;
    const parts = this.partsOfState(left);
    // A modeler that answered first could pass on the link that it got, and keep a copy.
    const mayBeShared = status.linkFromHandOff && user.ownLink === null;
    const caution = mayBeShared ? "link.fromHandOff" : status.byAnotherLink && "link.another";
    if (caution) parts.unshift(paragraph(element("strong", {}, say(caution, names(user)))));
    return parts;
  }

  private partsOfState(left?: Left): HTMLElement[] {
    const { user, status } = this;
    switch (status.state) {
      case "invited": {
        const back = wayBack(user, "plain");
        const welcome = paragraph(say("handOff.welcome", names(user)));
        return [...(back ? [welcome, back] : []), notice(user), this.form()];
      }
      case "ticket-used":
      case "ticket-expired": {
        const text = paragraph(say(`${status.state}.text`, names(user)));
        return [card("plain", say(`${status.state}.heading`), text, wayBack(user, "primary"))];
      }
      case "unreadable": {
        const text = paragraph(say("unreadable.text"));
        return [
          card(
            "bad",
            say("unreadable.heading"),
            text,
            this.withdrawButton(),
            wayBack(user, "plain"),
          ),
          notice(user),
          this.form(),
        ];
      }
      case "submitted":
        return [this.submitted(left), notice(user)];
      case "withdrawn": {
        const text = paragraph(
          say(status.pending ? "withdrawn.pending" : "withdrawn.text", names(user)),
        );
        const again = button(say("withdrawn.again"), "plain", () => this.answerAgain());
        const back = wayBack(user, "primary");
        return [card("good", say("withdrawn.heading"), text, back, again), notice(user)];
      }
      case "expired": {
        const text = paragraph(say("expired.text", { date: day(user.terms.expires) }));
        return [card("plain", say("expired.heading"), text, wayBack(user, "primary"))];
      }
    }
  }

  private submitted(left?: Left): HTMLElement {
    const { at, purposes } = this.status;
    const date = day(at ?? new Date(), { timeStyle: "short" });
    const uses: Child[] =
      purposes.length > 0
        ? [paragraph(say("submitted.uses")), list(purposes.map((one) => say(`purpose.${one}`)))]
        : [paragraph(say("submitted.noUse"))];
    return card(
      left === "doubtful" ? "bad" : left ? "plain" : "good",
      say(`${left ?? "submitted"}.heading`),
      paragraph(say(`${left ?? "submitted"}.text`, { ...names(this.user), date })),
      ...uses,
      ownLink(this.user) || paragraph(say("submitted.later")),
      wayBack(this.user, "primary"),
      button(say("submitted.change"), "plain", () => this.answerAgain()),
      this.withdrawButton(),
      this.user.ownLink === null && paragraph(say("submitted.shared")),
    );
  }

  private form(goBack?: () => void): HTMLElement {
    return form(this.user, (answers, purposes) => this.submit(answers, purposes), goBack);
  }

  private answerAgain(): void {
    this.replace([notice(this.user), this.form(() => this.goBack("unchanged"))]);
  }

  private async submit(answers: Answers, purposes: Purpose[]): Promise<void> {
    try {
      await this.user.submit(answers, purposes);
      this.hasFailedToSend = false;
      this.show({ state: "submitted", at: new Date(), purposes, pending: true });
    } catch (error) {
      this.hasFailedToSend = true;
      // The invitation or the ticket may have ended while the page was open.
      const refused = error instanceof BlindfairError && error.reason === "refused";
      const status = refused ? await this.user.status() : null;
      if (!status || !ENDED.includes(status.state)) throw error;
      this.show(status);
    }
  }

  private withdrawButton(): HTMLElement {
    return button(say("withdraw.start"), "plain", () => {
      const activity = new Activity();
      const question = card(
        "plain",
        say("withdraw.heading"),
        paragraph(say("withdraw.text")),
        button(say("withdraw.confirm"), "primary", () => activity.run(() => this.withdraw())),
        activity.element,
        button(say("withdraw.cancel"), "plain", () => activity.busy || this.goBack()),
      );
      this.replace([question]);
    });
  }

  private async withdraw(): Promise<void> {
    await this.user.withdraw();
    const atLeast: Status = { state: "withdrawn", at: null, purposes: [], pending: true };
    this.show(await this.user.status().catch(() => atLeast));
  }

  /** A change whose reply was lost may have been made, so the state is asked for again. */
  private goBack(left?: Left): void {
    const activity = new Activity("error.offline");
    const ask = () => activity.run(async () => this.show(await this.user.status(), left));
    this.replace([element("div", {}, activity.element, button(say("retry"), "plain", ask))]);
    ask();
  }

  private show(status: Status, left?: Left): void {
    this.status = status;
    this.replace(this.parts(this.hasFailedToSend ? "doubtful" : left));
  }

  private replace(parts: HTMLElement[]): void {
    this.element.replaceChildren(...parts);
    focusHeading(this.element);
  }
}
