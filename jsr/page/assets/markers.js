// Spots and boxes over the picture: making, moving and removing them.

import { $, ARROWS, clamp, drag, element, keyed, write } from "./dom.js";
import { arrange } from "./labels.js";
import { onReadings, readingOf, refresh } from "./readings.js";
import { scene } from "./scene.js";
import { editCurrent, state } from "./store.js";
import { nearest, onMove, pointerOf, reveal, toPicture, toScreen, view } from "./viewport.js";

const BEYOND = 40; // A box is cut off this far outside the stage, as a zoomed one could outgrow any element.

const all = () => state.current.markers;
const named = (name) => all().find((marker) => marker.name === name);
const change = (name, to) =>
  editCurrent({ markers: all().map((old) => (old.name === name ? { ...old, ...to } : old)) });

export const removeMarker = (name) => editCurrent({ markers: all().filter((marker) => marker.name !== name) });

function add(kind, title, place) {
  let number = 1;
  while (named(`${title} ${number}`)) number++;
  const name = `${title} ${number}`;
  editCurrent({ markers: [...all(), { name, kind, width: 1, height: 1, ...place }] });
  return name;
}

export const addSpot = ([x, y]) => add("spot", "Spot", { x, y });

/** The input pixels from one place to another. */
function between(from, to) {
  const [[x1, y1], [x2, y2]] = [from, to].map((place) => nearest(...place).map(Math.floor));
  return { x: Math.min(x1, x2), y: Math.min(y1, y2), width: Math.abs(x2 - x1) + 1, height: Math.abs(y2 - y1) + 1 };
}

/** Returns a function that moves the opposite corner. */
export function addBox(corner) {
  const name = add("box", "Box", between(corner, corner));
  return (place) => change(name, between(corner, place));
}

export async function toggleExtreme(kind) {
  if (!scene.hasValues || !scene.before.facts.whole) return;
  const old = all().find((marker) => marker.kind === kind);
  if (old) return removeMarker(old.name);
  const name = scene.words[kind];
  editCurrent({ markers: [...all(), { name, kind, x: 0, y: 0, width: 1, height: 1 }] });
  await refresh();
  const found = readingOf(name);
  if (found) reveal(found.x, found.y);
}

function shift({ name, kind, x, y, width, height }, right, down) {
  const { facts } = scene.before;
  const [left, top] =
    kind === "box"
      ? [clamp(Math.round(x + right), 0, facts.width - width), clamp(Math.round(y + down), 0, facts.height - height)]
      : nearest(x + right, y + down);
  change(name, { x: Math.max(left, 0), y: Math.max(top, 0) });
}

function create({ name, kind }) {
  const label = element("span", { class: "label" }, name, element("b"));
  const corner = element("span", { class: "corner" });
  const node = element("div", { class: `marker ${kind}`, tabindex: 0, role: "group" }, label);
  if (kind === "box") node.append(corner);
  node.addEventListener("pointerdown", (start) => {
    const [marker, [x, y]] = [named(name), toPicture(...pointerOf(start))];
    drag(start, (event) => {
      const place = toPicture(...pointerOf(event));
      if (start.target === corner) change(name, between([marker.x, marker.y], place));
      else shift(marker, place[0] - x, place[1] - y);
    });
  });
  node.addEventListener("keydown", (event) => {
    const [marker, [right, down]] = [named(name), ARROWS[event.key] ?? []];
    if (event.key === "Delete" || event.key === "Backspace") {
      $("#canvas").focus();
      removeMarker(name);
    } else if (right === undefined || (kind !== "spot" && kind !== "box")) return;
    else if (kind === "box" && event.shiftKey) {
      const { x, y, width, height } = marker;
      change(name, between([x, y], [x + Math.max(width - 1 + right, 0), y + Math.max(height - 1 + down, 0)]));
    } else shift(marker, right, down);
    event.preventDefault();
  });
  return node;
}

function update(node, marker) {
  const found = readingOf(marker.name);
  const isBox = marker.kind === "box";
  const place = isBox || marker.kind === "spot" ? marker : found;
  node.hidden = !place;
  if (!place) return null;
  const cut = ([x, y]) => [clamp(x, -BEYOND, view.width + BEYOND), clamp(y, -BEYOND, view.height + BEYOND)];
  const [left, top] = cut(toScreen(place.x, place.y));
  const [right, bottom] = isBox ? cut(toScreen(place.x + place.width, place.y + place.height)) : [left, top];
  Object.assign(node.style, {
    translate: `${left}px ${top}px`,
    width: `${right - left}px`,
    height: `${bottom - top}px`,
  });
  const value = found?.measured ? `${isBox ? "max " : ""}${scene.words.withUnit(found.measured[2])}` : "";
  write($("b", node), value);
  node.ariaLabel = `${marker.name} ${value}`;
  return { label: $(".label", node), left, top, right, bottom, isBox };
}

function show() {
  const shown = [];
  const place = (node, marker) => shown.push(update(node, marker));
  keyed($("#markers"), scene.hasValues ? all() : [], (marker) => marker.name, create, place);
  arrange(shown.filter(Boolean));
}
onReadings(show);
onMove(show);
