// Where the markers' labels go. A number that is partly covered would be misread, so none may touch another.

import { view } from "./viewport.js";

const GAP = 8;

const overlap = (a, b) => a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;
const around = (x, y, reach) => ({ left: x - reach, top: y - reach, right: x + reach, bottom: y + reach });

/** Top left corners, best first. */
function places({ left, top, right, bottom, isBox }, width, height) {
  const columns = isBox ? [left, right - width] : [left + GAP, left - GAP - width];
  const [above, below] = isBox ? [top - 4 - height, bottom + 7] : [top - GAP - height, top + GAP];
  const rows = [above, below, above - height - 2, below + height + 2, ...(isBox ? [top + 4] : [])];
  return rows.flatMap((y) => columns.map((x) => [x, y]));
}

/** Each entry has a marker's `label`, and its sides on the stage. A label that finds no room is left out. */
export function arrange(entries) {
  const points = entries.filter(({ isBox }) => !isBox).map(({ left, top }) => around(left, top, GAP - 1));
  const taken = [around(view.split * view.width, view.height / 2, 16), ...points];
  const sizes = entries.map(({ label }) => [label.offsetWidth, label.offsetHeight]);
  entries.forEach((entry, index) => {
    const [width, height] = sizes[index];
    const free = places(entry, width, height)
      .map(([left, top]) => ({ left, top, right: left + width, bottom: top + height }))
      .filter(({ left, top, right, bottom }) => Math.min(left, top, view.width - right, view.height - bottom) >= 0)
      .find((place) => !taken.some((other) => overlap(place, other)));
    entry.label.classList.toggle("crowded", !free);
    if (!free) return;
    taken.push(free);
    entry.label.style.translate = `${free.left - entry.left}px ${free.top - entry.top}px`;
  });
}
