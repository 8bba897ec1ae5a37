// Building the page. Text only ever goes in as text, since file names and metadata may hold anything.

export const $ = (selector, within = document) => within.querySelector(selector);

export function element(tag, attributes = {}, ...children) {
  const made = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

export function icon(name) {
  const [svg, use] = ["svg", "use"].map((tag) => document.createElementNS("http://www.w3.org/2000/svg", tag));
  use.setAttribute("href", `icons.svg#${name}`);
  svg.setAttribute("aria-hidden", "true");
  svg.append(use);
  return svg;
}

/** Leaves equal text alone, so that a screen reader does not repeat it and a selection stays. */
export function write(target, text) {
  if (target.textContent !== text) target.textContent = text;
}

/** Makes `parent` hold a child for each entry. A child whose key stays is kept, and with it the focus. */
export function keyed(parent, entries, keyOf, create, update) {
  const keys = entries.map(keyOf);
  const old = new Map([...parent.children].map((child) => [child.dataset.key, child]));
  for (const key of new Set(old.keys()).difference(new Set(keys))) old.get(key).remove();
  let next = parent.firstElementChild;
  entries.forEach((entry, index) => {
    const child = old.get(keys[index]) ?? create(entry);
    child.dataset.key = keys[index];
    if (child === next) next = child.nextElementSibling;
    else parent.insertBefore(child, next);
    update(child, entry);
  });
}

/** Fills a fieldset with a radio button for each value, and returns a function that shows which is chosen. */
export function radios(fieldset, values, labelOf, choose) {
  const inputs = values.map((value) => {
    const input = element("input", { type: "radio", name: fieldset.id, value });
    input.addEventListener("change", () => choose(value));
    fieldset.append(element("label", {}, input, labelOf(value)));
    return input;
  });
  return (chosen, allowed = values) => {
    inputs.forEach((input, index) => {
      input.checked = values[index] === chosen;
      input.disabled = !allowed.includes(values[index]);
    });
  };
}

/** Shows a value in a field, unless the user is in the middle of typing another. */
export function fill(input, value) {
  if (!input.dataset.typing) input.value = value;
}
addEventListener("input", ({ target }) => target.type === "number" && target.setAttribute("data-typing", "yes"), true);
for (const end of ["change", "blur"]) addEventListener(end, ({ target }) => delete target.dataset?.typing, true);

/** Calls `move` for each step of the drag that `start` begins, and then `end`. */
export function drag(start, move, end = () => {}) {
  const { target, pointerId } = start;
  const listening = new AbortController();
  const on = (type, act) =>
    target.addEventListener(type, (event) => event.pointerId === pointerId && act(event), { signal: listening.signal });
  target.setPointerCapture(pointerId);
  on("pointermove", move);
  for (const type of ["pointerup", "pointercancel"]) {
    on(type, (event) => {
      listening.abort();
      end(event);
    });
  }
}

export const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

export const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

export function toast(words, error = false) {
  const toasts = $("#toasts");
  const close = element("button", { type: "button", class: "link" }, "Close");
  const note = element("div", { class: error ? "toast error" : "toast" }, element("p", {}, words), close);
  close.addEventListener("click", () => note.remove());
  for (const old of toasts.children) if (old.textContent === note.textContent) old.remove();
  if (toasts.children.length > 2) toasts.firstElementChild.remove();
  toasts.append(note);
  if (!error) setTimeout(() => note.remove(), 5000);
}
