// The values under the pointer and the markers. The server reads them from the files, at their full size.

import { coalesced, json } from "./api.js";
import { $, element } from "./dom.js";
import { onScene, scene } from "./scene.js";
import { state } from "./store.js";
import { isInside, onMove, toPicture, view } from "./viewport.js";

const readout = $("#readout");
const listeners = [];
let found = { address: "", question: "", readings: [] };
let pointer = null;

/** That of the result if there is one, as its readings come with the input's. */
const address = () => (scene.before && !scene.stale ? (scene.after ?? scene.before).address : "");
const ask = (where, markers) => json("POST", `${where}/readings`, { markers }).catch(() => []);

export const onReadings = (listener) => listeners.push(listener);

/** Never one from another frame or from other settings. */
export const readingOf = (name) =>
  found.address === address() ? found.readings.find((reading) => reading.name === name) : undefined;

function publish() {
  for (const listener of listeners) listener();
}

export const refresh = coalesced(async () => {
  const [where, markers] = [address(), scene.hasValues ? state.current.markers : []];
  const question = JSON.stringify(markers);
  if (where === found.address && question === found.question) return;
  found = { address: where, question, readings: where && markers.length ? await ask(where, markers) : [] };
  publish();
});

const readPointer = coalesced(async () => {
  const where = address();
  const [x, y] = pointer ? toPicture(...pointer) : [-1, -1];
  const [reading] = where && isInside(x, y) ? await ask(where, [{ kind: "spot", x, y }]) : [];
  readout.hidden = !reading || !pointer || where !== address();
  if (readout.hidden) return;
  const { words, hasValues } = scene;
  const row = (name, values, mark, attributes) => {
    const text = !values ? "No data" : hasValues ? mark + words.withUnit(values[1]) : `RGB ${values.join(", ")}`;
    return [element("span", attributes, name), element("b", attributes, text)];
  };
  readout.replaceChildren(
    ...row(words.before, reading.measured, "", { class: "measured" }),
    ...(scene.after ? row(words.after, reading.estimate, words.mark, { class: "estimate" }) : []),
    element("small", {}, `x ${Math.floor(x)}, y ${Math.floor(y)}`),
  );
  placeReadout();
});

function placeReadout() {
  const beside = (at, size, room) => (at + 18 + size < room ? at + 18 : Math.max(at - 18 - size, 0));
  const [x, y] = [
    beside(pointer[0], readout.offsetWidth, view.width),
    beside(pointer[1], readout.offsetHeight, view.height),
  ];
  readout.style.translate = `${x}px ${y}px`;
}

/** `at` is a place on the stage, or null. */
export function pointAt(at) {
  pointer = at;
  if (at) placeReadout();
  readPointer();
}

onMove(readPointer);
onScene(() => {
  publish();
  refresh();
  readPointer();
});
