// The frame that is on the screen. It follows the state, but changes only once the next one's tiles have come.

import { coalesced, pause, Refusal } from "./api.js";
import { Look, Picture } from "./picture.js";
import { complain, state, subscribe } from "./store.js";
import { frame as frameView, view, visibleArea } from "./viewport.js";
import { wording } from "./words.js";

const PATIENCE = 400; // For a result's frame, before its input is shown alone.

/** `stale` means that it was made with other camera settings than the present ones, so its numbers must not show. */
export const scene = { id: null, frame: 0, before: null, after: null, stale: false, loading: false, error: "" };
const listeners = [];
let wanted = {};
let opening = new AbortController();

export function onScene(listener) {
  listeners.push(listener);
  listener();
}

function publish(change = {}) {
  Object.assign(scene, change);
  const { current, settings } = state;
  const facts = scene.before?.facts;
  scene.stale = Boolean(facts) && scene.before.key !== current.before;
  scene.hasValues = Boolean(facts) && !facts.colour;
  if (facts) {
    scene.words = wording(facts, settings.unit);
    scene.ownSpan = current.span?.unit === facts.unit;
    const [low, high] = scene.ownSpan ? [current.span.low, current.span.high] : facts.span;
    if (scene.look?.name !== `${settings.palette} ${low} ${high}`) scene.look = new Look(settings.palette, low, high);
  }
  for (const listener of listeners) listener();
}

export const redisplay = () => publish();

async function show(id, frame, before, after, signal) {
  signal.throwIfAborted();
  frameView(id, before.facts.width, before.facts.height, state.settings.scale);
  const zoom = view.zoom * devicePixelRatio;
  const tiles = [before, after].filter(Boolean).flatMap((picture) => {
    const coarsest = picture.place(picture.facts.levels - 1, 0, 0);
    return [coarsest, ...picture.covering(visibleArea(), zoom)].map((place) => picture.load(place));
  });
  await Promise.all(tiles);
  signal.throwIfAborted();
  publish({ id, frame, before, after });
}

/** Resolves once the scene is what the state asks for. */
export const catchUp = coalesced(async () => {
  const [asked, { signal }] = [wanted, opening];
  const { id, frame } = asked;
  if (!asked.before) return;
  const open = (key, old) =>
    old?.key === key && scene.frame === frame ? old : key && Picture.open(key, frame, signal);
  try {
    const before = await open(asked.before, scene.before);
    const after = Promise.resolve(open(asked.after, scene.after));
    const slow = await Promise.race([after.then(() => false), pause(PATIENCE).then(() => true)]);
    if (slow) await show(id, frame, before, null, signal);
    await show(id, frame, before, await after, signal);
  } catch (error) {
    if (signal.aborted) return;
    if (error instanceof Refusal) publish({ before: null, after: null, error: error.message });
    else complain(error);
  }
  if (asked === wanted) publish({ loading: false });
});

subscribe(({ current }) => {
  const { id, before, after, frame } = current ?? {};
  const change = {};
  if (id !== wanted.id || before !== wanted.before || after !== wanted.after) {
    opening.abort();
    opening = new AbortController();
    if (id !== wanted.id || (!before && current.status === "failed")) change.before = null;
    change.after = null;
  }
  if ("after" in change || frame !== wanted.frame) {
    wanted = { id, before, after, frame };
    Object.assign(change, { loading: Boolean(before), error: "" });
    catchUp();
  }
  publish(change);
});
