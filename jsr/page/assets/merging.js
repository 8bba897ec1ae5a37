// Choosing the frames of a burst. What is on the screen is the reference, whose view the result keeps.

import { $, clamp, element, write } from "./dom.js";
import { thumbnailOf } from "./files.js";
import { act, flush, isBusy, state, subscribe } from "./store.js";
import { baseName, counted } from "./words.js";

const USUAL_COUNT = 16;

const [dialog, files, first, last] = ["dialog", "files", "first", "last"].map((part) => $(`#merge-${part}`));
let reference = null;

const isRecording = (item) => item.frames > 1 && item.kind !== "map";
const ticked = () => [...files.elements].filter((box) => box.checked).map((box) => box.value);

/** The start of the usual number of frames around one. */
const startAround = (index, total) => clamp(index - USUAL_COUNT / 2, 0, Math.max(total - USUAL_COUNT, 0));

function offerFrames({ name, frame, frames }) {
  const start = startAround(frame, frames);
  Object.assign(first, { value: start + 1, max: frame + 1 });
  Object.assign(last, { value: Math.min(start + USUAL_COUNT, frames), min: frame + 1, max: frames });
  return `The result shows frame ${frame + 1} of ${baseName(name)}. About 16 frames of one still scene work best.`;
}

function offerFiles({ id, name, size }) {
  const mayFit = (item) =>
    item.size ? item.frames === 1 && item.size === size : isBusy(item) || item.status === "cancelled";
  const alike = state.items.filter((item) => !item.burst && mayFit(item)); // Not all have been read yet.
  const own = alike.findIndex((item) => item.id === id);
  const start = startAround(own, alike.length);
  const rows = alike.map((item, index) => {
    const box = element("input", { type: "checkbox", value: item.id });
    Object.assign(box, { checked: index >= start && index < start + USUAL_COUNT, disabled: index === own });
    const image = thumbnailOf(item);
    return element(
      "label",
      {},
      box,
      image,
      baseName(item.name),
      element("small", {}, index === own ? "This view" : ""),
    );
  });
  files.replaceChildren(...rows);
  files.hidden = own < 0 || alike.length < 2;
  if (files.hidden) return "To merge, add several photos of one scene and of one size, or a recording.";
  return `The result shows the view of ${baseName(name)}. Tick only photos of the same scene.`;
}

function showCount() {
  const count = isRecording(reference) ? last.valueAsNumber - first.valueAsNumber + 1 : ticked().length;
  const possible = count > 1 && (isRecording(reference) || !files.hidden);
  $("#merge-start").disabled = !possible;
  write($("#merge-start"), possible ? `Merge ${counted(count, "frame")}` : "Merge");
}

$("#merge").addEventListener("click", () => {
  reference = state.current;
  files.hidden = isRecording(reference);
  $("#merge-frames").hidden = $("#merge-frames").disabled = !isRecording(reference);
  write($("#merge-words"), isRecording(reference) ? offerFrames(reference) : offerFiles(reference));
  showCount();
  dialog.showModal();
});
dialog.addEventListener("input", showCount);
$("#merge-close").addEventListener("click", () => dialog.close());
dialog.addEventListener("submit", async () => {
  const stretch = { frame: reference.frame, first: first.valueAsNumber, last: last.valueAsNumber };
  const burst = isRecording(reference) ? stretch : { items: ticked() };
  await flush();
  act("POST", `items/${reference.id}/merge`, burst);
});

subscribe(({ current }) => {
  $("#merge").disabled = !current?.before || current.burst;
});
