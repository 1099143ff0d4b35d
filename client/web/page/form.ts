// The questions and the consents. Nothing is chosen beforehand.
import type { Answers, Attribute, Purpose, User } from "../src/index.js";
import { Activity } from "./activity.js";
import { button, type Child, element, paragraph } from "./dom.js";
import { type Phrase, say } from "./words.js";

/** A group of inputs, of which at least one must be chosen. */
class Choices<Value> {
  readonly element: HTMLElement;
  private readonly inputs = new Map<HTMLInputElement, Value>();
  private readonly complaint: HTMLElement;

  constructor(
    private readonly name: string,
    private readonly type: "radio" | "checkbox",
    legend: Node,
    private readonly ifEmpty: Phrase,
  ) {
    this.complaint = element("p", { id: `${name}-complaint`, class: "complaint" });
    const described = { "aria-describedby": this.complaint.id };
    this.element = element("fieldset", described, element("legend", {}, legend), this.complaint);
    this.element.addEventListener("change", () => this.complaint.replaceChildren());
  }

  add(value: Value, ...label: Child[]): void {
    const input = element("input", { type: this.type, name: this.name, autocomplete: "off" });
    this.inputs.set(input, value);
    this.element.append(
      element("label", { class: "choice" }, input, element("span", {}, ...label)),
    );
  }

  get chosen(): Value[] {
    return [...this.inputs].filter(([input]) => input.checked).map(([, value]) => value);
  }

  complain(): void {
    this.complaint.replaceChildren(say(this.ifEmpty));
  }

  focus(): void {
    this.element.querySelector("input")?.focus();
    this.element.scrollIntoView();
  }
}

export function form(
  user: User,
  send: (answers: Answers, purposes: Purpose[]) => Promise<void>,
  goBack?: () => void,
): HTMLElement {
  const questions = new Map(
    user.terms.attributes.map((one, place) => [one.name, question(one, place)]),
  );
  const consents = consentsFor(user);
  const activity = new Activity();
  const made = element(
    "form",
    { autocomplete: "off", novalidate: "" },
    element("h2", { tabindex: "-1" }, say("form.heading")),
    goBack && paragraph(say("form.again")),
    ...Array.from(questions.values(), (one) => one.element),
    consents.element,
    element("button", { type: "submit", class: "primary" }, say("form.send")),
    activity.element,
    goBack && button(say("form.cancel"), "plain", () => activity.busy || goBack()),
  );
  made.addEventListener("submit", (event) => {
    event.preventDefault();
    const empty = [...questions.values(), consents].filter((one) => one.chosen.length === 0);
    for (const one of empty) one.complain();
    if (empty[0]) return empty[0].focus();
    const answers = Array.from(questions, ([name, one]) => [name, one.chosen[0] ?? null]);
    activity.run(() => send(Object.fromEntries(answers), consents.chosen));
  });
  return made;
}

function question({ name, categories }: Attribute, place: number): Choices<string | null> {
  const legend = element("bdi", {}, name);
  const choices = new Choices<string | null>(
    `question-${place}`,
    "radio",
    legend,
    "form.unanswered",
  );
  for (const category of categories) choices.add(category, element("bdi", {}, category));
  choices.add(null, say("form.decline"));
  return choices;
}

function consentsFor(user: User): Choices<Purpose> {
  const choices = new Choices<Purpose>(
    "purposes",
    "checkbox",
    say("form.purposes"),
    "form.noPurpose",
  );
  for (const purpose of new Set(user.terms.purposes)) {
    const risk = element("strong", { class: "risk" }, say("form.risk"));
    choices.add(purpose, say(`purpose.${purpose}`), user.isExact(purpose) && risk);
  }
  return choices;
}
