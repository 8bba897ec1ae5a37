// What the pointer and the keys do on the picture: pan, zoom, move the divider, and use a tool.

import { $, ARROWS, drag, write } from "./dom.js";
import { addBox, addSpot, toggleExtreme } from "./markers.js";
import { pointAt } from "./readings.js";
import { onScene, scene } from "./scene.js";
import { state } from "./store.js";
import * as viewport from "./viewport.js";

const { view, pointerOf, toPicture, toScreen } = viewport;
const CLICK_SLACK = 4;
const HINTS = {
  spot: "Click to place a spot, or press Enter.",
  box: "Drag to draw a box, or press Enter at two corners.",
};

const [canvas, divider, crosshair] = [$("#canvas"), $("#divider"), $("#crosshair")];
const fingers = new Map();
let cursor = null; // The keyboard's pointer, in input pixels.
let stretch = null; // Moves the free corner of the box that the keyboard is drawing.

const tool = () => (scene.hasValues ? $("#tools :checked").value : "move");

export function chooseTool(name) {
  stretch = null;
  if (scene.hasValues || name === "move") $(`#tools [value=${name}]`).checked = true;
  showHint();
}

function showHint() {
  $("#hint").hidden = tool() === "move";
  write($("#hint"), stretch ? "Move with the arrow keys, then press Enter." : (HINTS[tool()] ?? ""));
}

export const zoomBy = (factor) => viewport.zoomBy(factor, cursor ? toScreen(...cursor) : undefined, true);

function pan(start) {
  fingers.set(start.pointerId, pointerOf(start));
  const move = (event) => {
    const [last, now] = [fingers.get(event.pointerId), pointerOf(event)];
    const other = [...fingers].find(([id]) => id !== event.pointerId)?.[1];
    const apart = ([x, y]) => Math.hypot(x - other[0], y - other[1]) || 1;
    fingers.set(event.pointerId, now);
    canvas.classList.toggle("dragging", !view.fitted);
    if (other) viewport.zoomBy(apart(now) / apart(last), other);
    else viewport.pan(now[0] - last[0], now[1] - last[1]);
  };
  drag(start, move, () => {
    fingers.delete(start.pointerId);
    canvas.classList.remove("dragging");
  });
}

function drawBox(start) {
  const first = pointerOf(start);
  const corner = toPicture(...first);
  let resize = null;
  const move = (event) => {
    const [x, y] = pointerOf(event);
    if (Math.hypot(x - first[0], y - first[1]) > CLICK_SLACK) resize ??= addBox(corner);
    resize?.(toPicture(x, y));
  };
  drag(start, move, () => resize && chooseTool("move"));
}

function placeSpot(place) {
  if (!viewport.isInside(...place)) return;
  addSpot(place);
  chooseTool("move");
}

function moveCursor(place) {
  cursor = place && viewport.nearest(...place);
  crosshair.hidden = !cursor;
  if (cursor) {
    viewport.reveal(...cursor);
    stretch?.(cursor);
  }
  placeCrosshair();
}

function placeCrosshair() {
  const at = cursor && toScreen(...cursor);
  if (at) crosshair.style.translate = `${at[0]}px ${at[1]}px`;
  pointAt(at);
}

canvas.addEventListener("pointerdown", (event) => {
  if (!scene.before || event.button > 1) return;
  moveCursor(null);
  pointAt(pointerOf(event));
  if (event.button === 1 || tool() === "move") pan(event);
  else if (tool() === "box") drawBox(event);
  else placeSpot(toPicture(...pointerOf(event)));
});
canvas.addEventListener("pointermove", (event) => {
  if (cursor && !stretch) moveCursor(null);
  if (!cursor) pointAt(pointerOf(event));
});
canvas.addEventListener("pointerleave", ({ pointerType }) => pointerType !== "touch" && !cursor && pointAt(null));
canvas.addEventListener("dblclick", (event) => viewport.zoomBy(event.shiftKey ? 0.5 : 2, pointerOf(event), true));
canvas.addEventListener("focus", () => canvas.matches(":focus-visible") && moveCursor([view.x + 0.01, view.y + 0.01]));
canvas.addEventListener("blur", () => {
  if (stretch) chooseTool("move");
  moveCursor(null);
});
canvas.addEventListener("keydown", (event) => {
  const from = cursor ?? [view.x, view.y];
  if (ARROWS[event.key]) {
    // One of the result's pixels, or as little more as can be seen to move.
    const step = (event.shiftKey ? 10 : 1) * Math.max(1 / (scene.after?.scale ?? 1), Math.floor(2 / view.zoom));
    moveCursor(from.map((side, axis) => side + step * ARROWS[event.key][axis]));
  } else if (event.key !== "Enter" || !scene.hasValues) return;
  else if (tool() !== "box") placeSpot(from);
  else if (stretch) chooseTool("move");
  else stretch = addBox(from);
  showHint();
  event.preventDefault();
});
$("#stage").addEventListener(
  "wheel",
  (event) => {
    event.preventDefault();
    const rate = event.ctrlKey ? 0.01 : 0.002; // A pinch on a touchpad comes as small steps with Ctrl.
    const pixels = event.deltaY * (event.deltaMode ? 33 : 1);
    viewport.zoomBy(Math.exp(-Math.sign(pixels) * Math.min(Math.abs(pixels) * rate, 0.7)), pointerOf(event));
  },
  { passive: false },
);

divider.addEventListener("pointerdown", (start) =>
  drag(start, (event) => viewport.split(pointerOf(event)[0] / view.width)),
);
divider.addEventListener("keydown", (event) => {
  const [right, down] = ARROWS[event.key] ?? { Home: [-50, 0], End: [50, 0] }[event.key] ?? [];
  if (right === undefined) return;
  viewport.split(view.split + (right - down) * (event.shiftKey ? 0.1 : 0.02));
  event.preventDefault();
});

$("#tools").addEventListener("change", showHint);
$("#zoom-in").addEventListener("click", () => zoomBy(2));
$("#zoom-out").addEventListener("click", () => zoomBy(0.5));
$("#fit").addEventListener("click", viewport.fit);
for (const kind of ["hottest", "coldest"]) $(`#${kind}`).addEventListener("click", () => toggleExtreme(kind));

function showView() {
  const percent = Math.round(view.zoom * 100);
  write($("#zoom"), scene.before ? `${percent || "<1"} %` : "");
  divider.style.left = `${view.split * 100}%`;
  divider.setAttribute("aria-valuenow", Math.round(view.split * 100));
  // A caption goes once its side is too narrow for it, or it would name the other one.
  const [before, after] = [$("#before-caption"), $("#after-caption")];
  const fits = (caption, share) => share * view.width > caption.offsetWidth + 14;
  before.style.opacity = Number(!scene.after || fits(before, view.split));
  after.style.opacity = Number(fits(after, 1 - view.split));
  if (cursor) placeCrosshair();
}
viewport.onMove(showView);

onScene(() => {
  const { before, after, words, hasValues } = scene;
  $("#stage").classList.toggle("blank", !before);
  $("#stage").classList.toggle("stale", scene.stale);
  divider.hidden = $("#after-caption").hidden = !after;
  $("#tools").disabled = !hasValues;
  $("#zooming").disabled = !before;
  for (const kind of ["hottest", "coldest"]) {
    const button = $(`#${kind}`);
    button.disabled = !hasValues || !before.facts.whole;
    button.ariaPressed = String(hasValues && state.current.markers.some((marker) => marker.kind === kind));
    if (hasValues) write($("span", button), words[kind]);
  }
  if (before) write($("#before-caption"), words.measured ? "Before · measured" : "Before");
  if (after) write($("#after-caption"), `After ×${after.scale}${words.mark ? " · estimate" : ""}`);
  showHint();
  showView();
});
