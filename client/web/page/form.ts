// The questions and the consents. Nothing is chosen beforehand.
import type { Answers, Attribute, Purpose, Question, User } from "../src/index.js";
import { Activity } from "./activity.js";
import { button, type Child, element, paragraph } from "./dom.js";
import { inLanguage, language, live, type Phrase, say } from "./words.js";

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
    help?: Child,
  ) {
    this.complaint = element("p", { id: `${name}-complaint`, class: "complaint" });
    const hint = element("div", { id: `${name}-help`, class: "help" }, help);
    const described = { "aria-describedby": `${hint.id} ${this.complaint.id}` };
    const title = element("legend", {}, legend);
    this.element = element("fieldset", described, title, hint, this.complaint);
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

  get isAsked(): boolean {
    return !this.element.hidden;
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
    user.terms.attributes.map((one, place) => [one.name, question(user, one, place)]),
  );
  const steps = [...questions.values()].flat();
  const consents = consentsFor(user);
  const activity = new Activity();
  const made = element(
    "form",
    { autocomplete: "off", novalidate: "" },
    element("h2", { tabindex: "-1" }, say("form.heading")),
    goBack && paragraph(say("form.again")),
    ...steps.map((one) => one.element),
    consents.element,
    element("button", { type: "submit", class: "primary" }, say("form.send")),
    activity.element,
    goBack && button(say("form.cancel"), "plain", () => activity.busy || goBack()),
  );
  made.addEventListener("submit", (event) => {
    event.preventDefault();
    const empty = [...steps, consents].filter((one) => one.isAsked && one.chosen.length === 0);
    for (const one of empty) one.complain();
    if (empty[0]) return empty[0].focus();
    const answers = Array.from(questions, ([name, asked]) => [name, answerTo(asked)]);
    activity.run(() => send(Object.fromEntries(answers), consents.chosen));
  });
  return made;
}

const ASK_ON = Symbol(); // a no to a first question, which leads to the other categories
type Step = Choices<string | null | typeof ASK_ON>;

/** One attribute's steps. Only their words change with the language, never their categories. */
function question(user: User, { name, categories }: Attribute, place: number): Step[] {
  const words = (pick: (question: Partial<Question>) => string | null | undefined) =>
    live(() => {
      const worded = user.wordingIn(language()).questions[place];
      const text = worded && pick(worded);
      return worded && !!text && inLanguage(worded.language, element("bdi", {}, text));
    });
  const step = (id: string, legend: Node, help: Node): Step =>
    new Choices(`${id}-${place}`, "radio", legend, "form.unanswered", help);
  const first = user.wordingIn(language()).questions[place]?.first?.category;

  const main = step(
    "question",
    words(({ text }) => text ?? name),
    words(({ help }) => help),
  );
  for (const category of categories.filter((one) => one !== first)) {
    const label = words(({ labels }) => entry(labels, category) ?? category);
    const help = words(({ category_help }) => entry(category_help, category));
    help.className = "help";
    main.add(category, label, help);
  }
  main.add(null, say("form.decline"));
  if (first === undefined) return [main];

  const opening = step(
    "first",
    words(({ first }) => first?.text),
    words(({ first }) => first?.help),
  );
  opening.add(first, say("form.yes"));
  opening.add(ASK_ON, say("form.no"));
  opening.add(null, say("form.decline"));
  main.element.hidden = true;
  opening.element.addEventListener("change", () => {
    main.element.hidden = opening.chosen[0] !== ASK_ON;
  });
  return [opening, main];
}

/** The first step that settles the matter. What a hidden step still holds does not count. */
function answerTo(steps: Step[]): string | null {
  const settled = steps.map((step) => step.chosen[0]).find((one) => one !== ASK_ON);
  return typeof settled === "string" ? settled : null;
}

/** A category may be called "constructor", which every object has. */
function entry(table: Record<string, string> = {}, category: string): string | undefined {
  return new Map(Object.entries(table)).get(category);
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
