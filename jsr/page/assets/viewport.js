// Which part of the picture is in view. Places are in input pixels, and `zoom` is the side of one on the screen.

import { $, clamp } from "./dom.js";

const MOST_ZOOM = 96; // Of a result's pixel, which then has room for its value.
const MARGIN = 14;
const GLIDE = 160;

const stage = $("#stage");
const listeners = [];
let picture = { id: null, width: 1, height: 1, scale: 1 };
let goal = null;

export const view = { x: 0, y: 0, zoom: 1, fitted: true, split: 0.5, width: 0, height: 0 };

export const onMove = (listener) => listeners.push(listener);
export const toScreen = (x, y) => [
  (x - view.x) * view.zoom + view.width / 2,
  (y - view.y) * view.zoom + view.height / 2,
];
export const toPicture = (x, y) => [
  (x - view.width / 2) / view.zoom + view.x,
  (y - view.height / 2) / view.zoom + view.y,
];
export const isInside = (x, y) => x >= 0 && y >= 0 && x < picture.width && y < picture.height;
export const nearest = (x, y) => [clamp(x, 0, picture.width - 1e-3), clamp(y, 0, picture.height - 1e-3)];

export function pointerOf({ clientX, clientY }) {
  const { left, top } = stage.getBoundingClientRect();
  return [clientX - left, clientY - top];
}

export function visibleArea() {
  const [[left, top], [right, bottom]] = [toPicture(0, 0), toPicture(view.width, view.height)];
  return { left, top, right, bottom };
}

function fittingZoom() {
  const room = (side) => Math.max(side - 2 * MARGIN, 1);
  return Math.min(room(view.width) / picture.width, room(view.height) / picture.height, MOST_ZOOM);
}

const allowed = (zoom) => clamp(zoom, fittingZoom(), MOST_ZOOM * picture.scale);

/** Any pixel can be brought to the middle, but a picture that is wholly in view stays centred. */
function settle(change) {
  Object.assign(view, change);
  view.zoom = view.fitted ? fittingZoom() : allowed(view.zoom);
  view.fitted = view.zoom <= fittingZoom() * (1 + 1e-9);
  view.x = view.fitted ? picture.width / 2 : clamp(view.x, 0, picture.width);
  view.y = view.fitted ? picture.height / 2 : clamp(view.y, 0, picture.height);
  const { x, y, zoom, fitted, split } = view;
  if (picture.id) sessionStorage.setItem(picture.id, JSON.stringify({ x, y, zoom, fitted, split }));
  for (const listener of listeners) listener();
}

function move(change) {
  goal = null;
  settle({ fitted: false, ...change });
}

function glide(to) {
  if (matchMedia("(prefers-reduced-motion)").matches) return move(to);
  const [from, start] = [{ ...view }, performance.now()];
  goal = to;
  requestAnimationFrame(function step() {
    if (goal !== to) return;
    const share = 1 - (1 - Math.min((performance.now() - start) / GLIDE, 1)) ** 3;
    if (share === 1) return move(to);
    const between = (name) => from[name] + (to[name] - from[name]) * share;
    settle({ x: between("x"), y: between("y"), zoom: from.zoom * (to.zoom / from.zoom) ** share, fitted: false });
    requestAnimationFrame(step);
  });
}

/** Each file keeps its own view, also over a reload. */
export function frame(id, width, height, scale) {
  const kept = id === picture.id ? {} : (JSON.parse(sessionStorage.getItem(id)) ?? { fitted: true, split: 0.5 });
  if (id !== picture.id) goal = null;
  picture = { id, width, height, scale };
  settle({ ...kept, width: stage.clientWidth, height: stage.clientHeight });
}

export const pan = (right, down) => move({ x: view.x - right / view.zoom, y: view.y - down / view.zoom });
export const split = (share) => settle({ split: clamp(share, 0, 1) });
export const fit = () => glide({ x: picture.width / 2, y: picture.height / 2, zoom: fittingZoom() });

/** The place under `at` stays where it is. */
export function zoomBy(factor, at = [view.width / 2, view.height / 2], smoothly = false) {
  const [x, y] = toPicture(...at);
  const zoom = allowed((smoothly && goal ? goal : view).zoom * factor);
  const to = { x: x - (at[0] - view.width / 2) / zoom, y: y - (at[1] - view.height / 2) / zoom, zoom };
  (smoothly ? glide : move)(to);
}

/** Close enough to see single pixels, or to fill the view with a box. */
export function visit(x, y, width, height) {
  const zoom = allowed(Math.min((0.7 * view.width) / width, (0.7 * view.height) / height, Math.max(view.zoom, 24)));
  glide({ x, y, zoom });
}

/** Brings a place into view, if it is not. */
export function reveal(x, y) {
  const [left, top] = toScreen(x, y);
  if (Math.min(left, top, view.width - left, view.height - top) < MARGIN) move({ x, y });
}

new ResizeObserver(() => stage.clientWidth && settle({ width: stage.clientWidth, height: stage.clientHeight })).observe(
  stage,
);
