// Starts each part of the page, and binds the keys that work anywhere on it.

import "./about.js";
import "./colours.js";
import "./files.js";
import "./merging.js";
import "./notice.js";
import "./painter.js";
import "./saving.js";
import "./settings.js";
import "./table.js";
import "./uploads.js";
import { $ } from "./dom.js";
import { step } from "./frames.js";
import { toggleExtreme } from "./markers.js";
import { redisplay } from "./scene.js";
import { chooseTool, zoomBy } from "./stage.js";
import { fit } from "./viewport.js";

function takeTool(name) {
  chooseTool(name);
  $("#canvas").focus();
}

const KEYS = {
  v: () => chooseTool("move"),
  escape: () => chooseTool("move"),
  s: () => takeTool("spot"),
  b: () => takeTool("box"),
  h: () => toggleExtreme("hottest"),
  c: () => toggleExtreme("coldest"),
  "+": () => zoomBy(2),
  "=": () => zoomBy(2),
  "-": () => zoomBy(0.5),
  0: fit,
  ",": () => step(-1),
  ".": () => step(1),
  "?": () => $("#help-dialog").showModal(),
};

addEventListener("keydown", ({ key, target, ctrlKey, metaKey, altKey }) => {
  if (ctrlKey || metaKey || altKey || target.closest("input[type=number], select, dialog")) return;
  KEYS[key.toLowerCase()]?.();
});
$("#help").addEventListener("click", KEYS["?"]);
redisplay();
