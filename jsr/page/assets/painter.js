// Draws the scene: the input left of the divider, and the result right of it.

import { $ } from "./dom.js";
import { onScene, scene } from "./scene.js";
import { onMove, toPicture, toScreen, view, visibleArea } from "./viewport.js";

const ROOM_FOR_A_VALUE = 54;

const canvas = $("#canvas");
const context = canvas.getContext("2d");
const holes = checks();
let asked = false;

function checks() {
  const pattern = new OffscreenCanvas(16, 16);
  const pen = pattern.getContext("2d");
  pen.fillStyle = "#3a3d44";
  pen.fillRect(0, 0, 16, 16);
  pen.fillStyle = "#484c54";
  pen.fillRect(0, 0, 8, 8);
  pen.fillRect(8, 8, 8, 8);
  return context.createPattern(pattern, "repeat");
}

function redraw() {
  if (!asked) requestAnimationFrame(draw);
  asked = true;
}

/** As x, y, width and height, on whole pixels of the display, so that no seam shows between tiles. */
function onDisplay({ left, top, width, height, step = 1 }) {
  const corners = [...toScreen(left, top), ...toScreen(left + width * step, top + height * step)];
  const [x, y, right, bottom] = corners.map((side) => Math.round(side * devicePixelRatio));
  return [x, y, right - x, bottom - y];
}

function within(rectangle, paint) {
  context.save();
  context.beginPath();
  context.rect(...rectangle);
  context.clip();
  paint();
  context.restore();
}

function draw() {
  asked = false;
  const [width, height] = [view.width, view.height].map((side) => Math.round(side * devicePixelRatio));
  if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
  context.clearRect(0, 0, width, height);
  if (!scene.before) return;
  const whole = onDisplay({ left: 0, top: 0, ...scene.before.facts });
  const divide = scene.after ? Math.round(view.split * width) : width;
  const [middle] = toPicture(divide / devicePixelRatio, 0);
  within(whole, () => {
    context.fillStyle = holes;
    context.fillRect(0, 0, width, height);
    within([0, 0, divide, height], () => drawPicture(scene.before, { ...visibleArea(), right: middle }));
    if (scene.after) {
      within([divide, 0, width, height], () => drawPicture(scene.after, { ...visibleArea(), left: middle }));
    }
  });
}

function drawPicture(picture, area) {
  const zoom = view.zoom * devicePixelRatio;
  for (const place of picture.covering(area, zoom)) {
    const tile = picture.best(place);
    if (tile?.place.address !== place.address) picture.want(place).then(redraw, () => {});
    if (!tile) continue;
    // Both sides turn to square pixels at one zoom, so that neither is flattered. Smaller squares would shimmer.
    context.imageSmoothingEnabled = zoom < 2.5 || tile.place.step * zoom < 1;
    within(onDisplay(place), () => context.drawImage(tile.painted(scene.look), ...onDisplay(tile.place)));
  }
  if (scene.hasValues && !scene.stale && view.zoom / picture.scale >= ROOM_FOR_A_VALUE) drawValues(picture, area);
}

function drawValues(picture, { left, top, right, bottom }) {
  const { scale, facts } = picture;
  const mark = picture === scene.after ? scene.words.mark.trim() : "";
  Object.assign(context, { font: `${12 * devicePixelRatio}px system-ui`, textAlign: "center", textBaseline: "middle" });
  for (let y = Math.max(Math.floor(top * scale), 0); y < Math.min(bottom * scale, facts.height); y++) {
    for (let x = Math.max(Math.floor(left * scale), 0); x < Math.min(right * scale, facts.width); x++) {
      const value = picture.valueAt(x, y);
      if (!Number.isFinite(value)) continue;
      const [red, green, blue] = scene.look.colours[scene.look.levelOf(value)];
      const cell = onDisplay({ left: x / scale, top: y / scale, width: 1, height: 1, step: 1 / scale });
      context.strokeStyle = "#0002";
      context.strokeRect(...cell);
      context.fillStyle = 0.3 * red + 0.59 * green + 0.11 * blue > 135 ? "#000" : "#fff";
      const text = mark + scene.words.figure(value);
      const [middle, half] = [(x + 0.5) / scale, context.measureText(text).width / 2 / view.zoom / devicePixelRatio];
      if (middle - half < left || middle + half > right) continue; // Half a number would read as another.
      context.fillText(text, cell[0] + cell[2] / 2, cell[1] + cell[3] / 2, cell[2] - 4);
    }
  }
}

onScene(redraw);
onMove(redraw);
