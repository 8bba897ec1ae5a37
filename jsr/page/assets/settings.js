// The scale and the model, which all files share, and each file's camera settings.

import { constants, Refusal } from "./api.js";
import { $, element, fill, radios, toast, write } from "./dom.js";
import { act, complain, editSettings, state, subscribe } from "./store.js";
import { capital, conversion } from "./words.js";

const MODELS = {
  thermal: "Thermal, for temperatures",
  "thermal-live": "Thermal, small and fast",
  ldasr: "LDASRNet, for colour",
  "ldasr-camera": "Denoising, moves readings",
  bicubic: "Bicubic, no network",
  lrra: "LRRA, no network",
};
const CONDITIONS = { reflected: "Reflected temp.", air: "Air temp." };

const showScale = radios(
  $("#scale"),
  constants.scales,
  (scale) => `×${scale}`,
  (scale) => editSettings({ scale }),
);
const ordered = [...new Set([...Object.keys(MODELS), ...Object.keys(constants.models)])].filter(
  (name) => name in constants.models,
);
$("#model").append(
  new Option("Best for each file", ""),
  ...ordered.map((name) => new Option(MODELS[name] ?? name, name)),
);
$("#model").addEventListener("change", ({ target }) => editSettings({ model: target.value || null }));

let refusal = null; // Of the last value that was typed, with its field and its file.

async function setConditions(conditions, name) {
  const { id } = state.current;
  refusal = null;
  await act("PATCH", `items/${id}`, { conditions }, (error) => {
    if (error instanceof Refusal) refusal = { id, name, words: capital(error.message) };
    else complain(error);
  });
  if (!refusal) return;
  fields.find((field) => field.name === name).label.after($("#condition-error"));
  $("#condition-error").scrollIntoView({ block: "nearest" });
}

const fields = Object.entries(constants.conditions).map(([name, ownUnit]) => {
  const input = element("input", { type: "number", step: "any", name });
  const [unit, camera] = [element("span"), element("small")];
  const title = element("span", {}, CONDITIONS[name] ?? capital(name), camera);
  const label = element("label", {}, title, element("span", { class: "field" }, input, unit));
  input.addEventListener("change", () => {
    const { [name]: _, ...others } = state.current.conditions;
    setConditions(input.value ? { ...others, [name]: `${input.value} ${unit.textContent}`.trim() } : others, name);
  });
  $("#conditions").append(label);
  return { name, ownUnit, input, unit, camera, label };
});

$("#own-conditions").addEventListener("click", () => setConditions({}));
$("#share-conditions").addEventListener("click", async () => {
  if (await act("POST", `items/${state.current.id}/share/conditions`))
    toast("All files that allow it now have your settings.");
});

subscribe(({ settings, current, items }) => {
  showScale(settings.scale, constants.models[settings.model]);
  $("#model").value = settings.model ?? "";
  for (const option of $("#model").options)
    option.disabled = constants.models[option.value]?.includes(settings.scale) === false;

  $("#camera").hidden = !current?.adjustable;
  if (!current?.adjustable) return;
  if (refusal?.id !== current.id) refusal = null;
  for (const { name, ownUnit, input, unit, camera, label } of fields) {
    const scale = conversion(ownUnit, settings.unit);
    const text = (value) => (value === undefined ? "" : String(Number(scale.shown(value).toFixed(ownUnit ? 2 : 3))));
    const changed = name in current.conditionValues;
    fill(input, text(current.conditionValues[name] ?? current.camera[name]));
    write(unit, scale.unit);
    write(camera, changed && name in current.camera ? `was ${text(current.camera[name])}` : "");
    label.classList.toggle("changed", changed);
    input.ariaInvalid = String(refusal?.name === name);
  }
  const any = Object.keys(current.conditions).length > 0;
  write($("#condition-error"), refusal?.words ?? "");
  $("#own-conditions").hidden = !any;
  $("#share-conditions").hidden = !any || items.length < 2;
});
