// The menu that saves results and pictures.

import { $, element, toast, write } from "./dom.js";
import { scene } from "./scene.js";
import { act, flush, isBusy, state, subscribe, until } from "./store.js";
import { counted } from "./words.js";

function download(what, item) {
  element("a", { href: `api/${what}${item ? `?item=${item}` : ""}`, download: "" }).click();
}

/** A result that was made in another unit is first made again. */
async function saveResults(item) {
  const ids = new Set(
    state.items.filter(({ id, status }) => status === "done" && (!item || id === item)).map(({ id }) => id),
  );
  const chosen = () => state.items.filter(({ id }) => ids.has(id));
  const { scale, model, unit } = state.settings;
  if (!(await act("POST", "prepare", { item }))) return;
  if (chosen().some(isBusy)) toast(`Converting ${counted(chosen().filter(isBusy).length, "result")}. Saving follows.`);
  await until(() => !chosen().some(isBusy));
  const same = Object.entries({ scale, model, unit }).every(([name, value]) => state.settings[name] === value);
  const saved = chosen().filter(({ toSave, status }) => toSave && status === "done").length;
  if (!same || saved < ids.size)
    toast("Nothing was saved, as the work failed, was cancelled or got other settings.", true);
  else download("results", item);
}

const choices = {
  result: () => saveResults(state.current.id),
  report: () => download("reports", state.current.id),
  results: () => saveResults(),
  reports: () => download("reports"),
};
for (const [name, save] of Object.entries(choices)) {
  $(`#save-${name}`).addEventListener("click", async () => {
    $("#save-menu").hidePopover();
    await flush();
    save();
  });
}

function show() {
  const { items, current } = state;
  const done = items.filter(({ status }) => status === "done").length;
  const ready = current?.status === "done";
  const picture = `PNG${current?.frames > 1 ? " of this frame" : ""}${scene.hasValues ? ", with the colour bar and markers" : ""}`;
  const offers = {
    result: [ready, ready && `${current.result.name}${scene.hasValues ? ", with every value" : ""}`],
    report: [ready, picture],
    results: [done, `${counted(done, "result")} in a zip file`],
    reports: [done, `${counted(done, "picture")} in a zip file`],
  };
  $("#save").disabled = !done;
  for (const [name, [possible, words]] of Object.entries(offers)) {
    $(`#save-${name}`).disabled = !possible;
    write($(`#save-${name} small`), possible ? words : "There is no result yet");
  }
}
subscribe(show);
$("#save-menu").addEventListener("beforetoggle", show);
