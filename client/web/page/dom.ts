// Building elements. Text only ever becomes text nodes.
export type Child = Node | string | false | undefined;

export function element<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  attributes: Record<string, string>,
  ...children: Child[]
): HTMLElementTagNameMap[Tag] {
  const made = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children.filter((child) => child !== false && child !== undefined));
  return made;
}

export function paragraph(...children: Child[]): HTMLElement {
  return element("p", {}, ...children);
}

export function list(items: Child[]): HTMLElement {
  return element("ul", {}, ...items.map((item) => item && element("li", {}, item)));
}

export function button(label: Node, kind: "primary" | "plain", act: () => void): HTMLElement {
  const made = element("button", { type: "button", class: kind }, label);
  made.addEventListener("click", act);
  return made;
}

export function card(tone: "good" | "bad" | "plain", heading: Node, ...children: Child[]) {
  const title = element("h2", { tabindex: "-1" }, heading);
  return element("section", { class: `card ${tone}` }, title, ...children);
}

/** So that a screen reader says what has changed, and the next Tab starts there. */
export function focusHeading(part: Element): void {
  part.querySelector<HTMLElement>("[tabindex='-1']")?.focus();
}
