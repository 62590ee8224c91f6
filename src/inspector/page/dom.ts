export type Child = Node | string | false | undefined

type Attributes = Record<string, string | boolean | undefined | ((event: never) => unknown)>

function fill<Made extends Element>(element: Made, attributes: Attributes, children: Child[]): Made {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name.slice("on".length), value as EventListener)
    else if (value !== false && value !== undefined) element.setAttribute(name, value === true ? "" : value)
  }
  replace(element, ...children)
  return element
}

/** The page is built only with `h` and `svg`. They turn every string into a text node, so user text is never markup. */
export function h<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  attributes: Attributes = {},
  ...children: Child[]
): HTMLElementTagNameMap[Tag] {
  return fill(document.createElement(tag), attributes, children)
}

export function svg(tag: string, attributes: Attributes, ...children: Child[]): SVGElement {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children)
}

export function replace(element: Element, ...children: Child[]): void {
  element.replaceChildren(...children.filter((child) => child !== false && child !== undefined))
}

const drawn = new WeakMap<Element, string>()

/** Draws only when the data has changed, so that polling disturbs no focus, selection or scrolling. */
export function redraw(element: Element, data: unknown, children: () => Child[]): void {
  const mark = JSON.stringify(data) ?? ""
  if (drawn.get(element) === mark) return
  drawn.set(element, mark)
  replace(element, ...children())
}

export function field(label: string, control: HTMLElement): HTMLElement {
  return h("label", { class: "field" }, h("span", {}, label), control)
}

/** A scrolling block of text. It takes focus, so that the keyboard can scroll it. */
export function code(label: string, text: string): HTMLElement {
  return h("pre", { tabindex: "0", role: "region", "aria-label": label }, text)
}

export function copyButton(what: string, source: HTMLElement): HTMLElement {
  const button = h("button", { type: "button", class: "quiet", "aria-label": `Copy ${what}` }, "Copy")
  button.addEventListener("click", async () => {
    // Browsers give the clipboard only to loopback and HTTPS. Elsewhere the text is left selected.
    getSelection()?.selectAllChildren(source)
    if (!navigator.clipboard) return
    await navigator.clipboard.writeText(source.textContent ?? "")
    getSelection()?.removeAllRanges()
    button.textContent = "Copied"
    setTimeout(() => replace(button, "Copy"), 1500)
  })
  return button
}
