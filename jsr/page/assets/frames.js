// Stepping through a recording's frames, a file's pages or a map's layers.

import { pause } from "./api.js";
import { $, clamp, write } from "./dom.js";
import { catchUp, onScene, scene } from "./scene.js";
import { editCurrent, state } from "./store.js";

const FRAME_TIME = 1000 / 9; // The rate of most thermal cameras.

let playing = null;

export function step(by) {
  if (!(state.current?.frames > 1)) return;
  stop();
  editCurrent({ frame: clamp(state.current.frame + by, 0, state.current.frames - 1) });
}

function stop() {
  playing = null;
  show();
}

async function play() {
  const own = { id: state.current.id };
  playing = own;
  while (playing === own && state.current?.id === own.id) {
    editCurrent({ frame: (state.current.frame + 1) % state.current.frames });
    await Promise.all([catchUp(), pause(FRAME_TIME)]);
  }
  if (playing === own) stop();
}

function show() {
  const { current } = state;
  $("#frames").hidden = !(current?.frames > 1);
  if ($("#frames").hidden) return;
  const name = scene.before?.facts.name;
  const number = (scene.before ? scene.frame : current.frame) + 1;
  Object.assign($("#frame"), { max: current.frames, value: current.frame + 1 });
  write(
    $("#frame-words"),
    `${name ? `${name} · ` : ""}${current.kind === "map" ? "Layer" : "Frame"} ${number} of ${current.frames}`,
  );
  $("#play").ariaLabel = playing ? "Pause" : "Play";
  $("#play use").setAttribute("href", `icons.svg#${playing ? "pause" : "play"}`);
}

$("#play").addEventListener("click", () => (playing ? stop() : play()));
$("#previous").addEventListener("click", () => step(-1));
$("#next").addEventListener("click", () => step(1));
$("#frame").addEventListener("input", ({ target }) => step(target.valueAsNumber - 1 - state.current.frame));
onScene(show);
