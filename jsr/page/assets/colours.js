// The palette, the span and the colour bar.

import { constants } from "./api.js";
import { $, element, fill, radios, toast, write } from "./dom.js";
import { onScene, scene } from "./scene.js";
import { act, editCurrent, editSettings, flush, state } from "./store.js";
import { capital, number } from "./words.js";

const MOST_TICKS = 8;

const [fields, sliders] = [
  [$("#low"), $("#high")],
  [$("#low-slider"), $("#high-slider")],
];
const STEPS = Number(sliders[0].max);
const title = (palette) => capital(palette.replace("-hc", ", high contrast").replace("-", " "));
const gradient = (palette, towards) =>
  `linear-gradient(to ${towards}, ${constants.palettes[palette].map((colour) => `rgb(${colour})`)})`;

const showPalette = radios(
  $("#palettes"),
  Object.keys(constants.palettes),
  () => "",
  (palette) => editSettings({ palette }),
);
for (const input of $("#palettes").elements) {
  input.ariaLabel = input.title = title(input.value);
  input.parentElement.style.background = gradient(input.value, "right");
}

function setEnd(end, value) {
  const [low, high] = [scene.look.low, scene.look.high].with(end, value);
  const possible = low < high && Number.isFinite(value);
  if (possible) editCurrent({ span: { low, high, unit: scene.before.facts.unit } });
  else show();
  return possible;
}

for (const end of [0, 1]) {
  fields[end].addEventListener("change", () => {
    if (!setEnd(end, scene.words.own(fields[end].valueAsNumber))) toast("The span needs a low end below its high end.");
  });
  sliders[end].addEventListener("input", () => {
    const [low, high] = scene.before.facts.span;
    setEnd(end, low + (sliders[end].valueAsNumber / STEPS) * (high - low));
  });
}
$("#automatic-span").addEventListener("click", () => editCurrent({ span: null }));
$("#share-span").addEventListener("click", async () => {
  const { id, span } = state.current;
  await flush();
  if (await act("POST", `items/${id}/share/span`))
    toast(`All files ${span.unit ? `in ${span.unit}` : "with no unit"} now have this span.`);
});

function showBar() {
  const { words, look } = scene;
  const [low, high] = [words.shown(look.low), words.shown(look.high)];
  const decade = 10 ** Math.floor(Math.log10((high - low) / MOST_TICKS));
  const step = [1, 2, 5, 10].map((digit) => digit * decade).find((size) => (high - low) / size <= MOST_TICKS + 1e-9);
  const decimals = Math.min(Math.max(-Math.floor(Math.log10(step) + 1e-9), 0), 20);
  const first = Math.ceil(low / step - 1e-9);
  const ticks = Array.from({ length: Math.floor(high / step + 1e-9) - first + 1 }, (_, index) => {
    const value = (first + index) * step;
    const tick = element("span", {}, number(value, decimals));
    tick.style.bottom = `${((value - low) / (high - low)) * 100}%`;
    return tick;
  });
  const bar = $("#colour-bar div");
  bar.replaceChildren(...ticks);
  bar.style.background = gradient(state.settings.palette, "top");
  $("#colour-bar").style.minWidth = `max(68px, ${Math.max(...ticks.map((tick) => tick.textContent.length))}ch + 34px)`;
  write($("#colour-bar figcaption"), words.unitName);
}

/** Over the sliders' range, in the colours that its values have now. */
function showHistogram() {
  const { histogram, whole, span } = scene.before.facts;
  const { width, height } = $("#histogram");
  const pen = $("#histogram").getContext("2d");
  const valueAt = (x) => span[0] + (x / width) * (span[1] - span[0]);
  const tallest = Math.max(...histogram);
  pen.clearRect(0, 0, width, height);
  for (let x = 0; x < width; x++) {
    const count = whole && histogram[Math.floor(((valueAt(x) - whole[0]) / (whole[2] - whole[0])) * histogram.length)];
    const tall = Math.sqrt(count / tallest || 0) * (height - 14);
    pen.fillStyle = valueAt(x) < scene.look.low || valueAt(x) > scene.look.high ? "#2e323a" : "#6b7280";
    pen.fillRect(x, height - 14 - tall, 1, tall);
    pen.fillStyle = `rgb(${scene.look.colours[scene.look.levelOf(valueAt(x))]})`;
    pen.fillRect(x, height - 12, 1, 12);
  }
}

let drawn = "";
function show() {
  $("#colours").hidden = $("#colour-bar").hidden = !scene.hasValues;
  if (!scene.hasValues) return;
  const { words, look, before, ownSpan } = scene;
  const [low, high] = before.facts.span;
  showPalette(state.settings.palette);
  write($("#palette-name"), title(state.settings.palette));
  [look.low, look.high].forEach((value, end) => {
    fill(fields[end], Number(words.shown(value).toFixed(before.facts.decimals)));
    write(fields[end].nextElementSibling, words.unit.length < 3 ? words.unit : "");
    sliders[end].value = ((value - low) / (high - low)) * STEPS;
    sliders[end].ariaValueText = words.withUnit(value);
  });
  $("#automatic-span").hidden = !ownSpan;
  $("#share-span").hidden = !ownSpan || state.items.length < 2;
  const drawing = `${before.address} ${look.name} ${words.unit}`;
  if (drawing === drawn) return;
  drawn = drawing;
  showBar();
  showHistogram();
}
onScene(show);
