// The server's state, and the user's changes to it. An edit shows at once, and is sent meanwhile.

import { coalesced, json, Refusal } from "./api.js";
import { $, toast } from "./dom.js";

const BUSY_POLL = 80;
const IDLE_POLL = 1500;

export let state = await json("GET", "state");
let confirmed = state;
let edits = [];
let timer;
const listeners = new Set();

export const isBusy = (item) => item.status === "waiting" || item.status === "working";

/** A long list costs more to send, so it is asked for less often. */
const pollTime = (items) => (items.some(isBusy) ? BUSY_POLL : IDLE_POLL) + items.length / 2;

export function subscribe(listener) {
  listeners.add(listener);
  listener(state);
}

function publish() {
  state = { ...confirmed };
  for (const { item, patch } of edits) {
    if (!item) state.settings = { ...state.settings, ...patch };
    else if (item === state.current?.id) state.current = { ...state.current, ...patch };
  }
  for (const listener of listeners) listener(state);
}

/** Requests for the state go one after another, so that an old answer cannot replace a newer one. */
let turn = Promise.resolve();
function exchange(method, path, body) {
  const answer = turn.then(async () => {
    clearTimeout(timer);
    try {
      const fresh = await json(method, path, body);
      confirmed = fresh ?? confirmed;
      return Boolean(fresh);
    } finally {
      timer = setTimeout(poll, pollTime(confirmed.items));
    }
  });
  turn = answer.catch(() => {});
  return answer;
}

async function poll() {
  const changed = await exchange("GET", `state?known=${confirmed.version}`).catch(() => null);
  $("#offline").hidden = changed !== null;
  if (changed) publish();
}

export function complain(error) {
  if (error instanceof Refusal) toast(error.message, true);
  else if (error instanceof TypeError) poll(); // Which says so if the server has stopped.
  if (!(error instanceof Refusal) && error.name !== "AbortError") console.warn(error);
}

/** Asks for a change. It resolves to whether that was made, and hands a refusal to `refused`. */
export async function act(method, path, body, refused = complain) {
  const made = await exchange(method, path, body).catch((error) => refused(error) && false);
  publish();
  return Boolean(made);
}

/** Resolves once the server has every edit. */
export const flush = coalesced(async () => {
  while (edits.length) {
    const [first] = edits;
    first.sent = true;
    await exchange("PATCH", first.item ? `items/${first.item}` : "settings", first.patch).catch(complain);
    edits = edits.slice(1);
    publish();
  }
});

function edit(item, patch) {
  const last = edits.at(-1);
  if (last && !last.sent && last.item === item) Object.assign(last.patch, patch);
  else edits.push({ item, patch });
  publish();
  flush();
}

export const editSettings = (patch) => edit(null, patch);
export const editCurrent = (patch) => edit(state.current.id, patch);

export function until(condition) {
  const { promise, resolve } = Promise.withResolvers();
  const listener = () => {
    if (!condition(state)) return;
    listeners.delete(listener);
    resolve();
  };
  subscribe(listener);
  return promise;
}

poll();
