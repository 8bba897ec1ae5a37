// Adding files and folders. Those that come together stay together, as a map needs the files beside it.

import { constants, json, Refusal } from "./api.js";
import { $, toast, write } from "./dom.js";
import { act, complain } from "./store.js";
import { counted } from "./words.js";

const LIMIT = `${constants.largestFile / 1e9} GB`;

const note = $("#upload");
let sending = null;
let queue = Promise.resolve();

/** Unlike fetch, XMLHttpRequest reports an upload's progress. */
function put(drop, name, file, progress) {
  const { promise, resolve, reject } = Promise.withResolvers();
  const upload = new XMLHttpRequest();
  upload.open("PUT", `api/drops/${drop}?${new URLSearchParams({ name })}`);
  upload.responseType = "json";
  upload.upload.onprogress = ({ loaded }) => progress(loaded);
  upload.onload = () => (upload.status === 200 ? resolve() : reject(new Refusal(upload.response?.error ?? "")));
  upload.onerror = upload.onabort = () => reject(new Refusal("It could not be read, or not be stored."));
  sending.signal.onabort = () => upload.abort();
  upload.send(file);
  return promise;
}

async function send(files) {
  const total = files.reduce((sum, [, file]) => sum + file.size, 0);
  const refused = [];
  let done = 0;
  const { drop } = await json("POST", "drops");
  for (const [index, [name, file]] of files.entries()) {
    write($("p", note), files.length > 1 ? `Adding file ${index + 1} of ${files.length}…` : `Adding ${name}…`);
    try {
      if (file.size > constants.largestFile) throw new Refusal(`It is larger than the limit of ${LIMIT}.`);
      await put(drop, name, file, (sent) => {
        $("progress", note).value = (done + sent) / (total || 1);
      });
    } catch (error) {
      refused.push(`${name} was not added. ${error.message}`);
    }
    done += file.size;
    if (sending.signal.aborted) return act("DELETE", `drops/${drop}`);
  }
  if (refused.length)
    toast(refused[0] + (refused.length > 1 ? ` ${counted(refused.length - 1, "other")} failed too.` : ""), true);
  if (refused.length === files.length) return act("DELETE", `drops/${drop}`);
  write($("p", note), "Looking through the files…");
  await act("POST", `drops/${drop}`);
}

/** `found` resolves to pairs of a name, with its folders, and a file. */
function add(found) {
  queue = queue.then(async () => {
    sending = new AbortController();
    write($("p", note), "Looking for files…");
    $("progress", note).value = 0;
    note.hidden = false;
    try {
      const files = await found;
      if (files.length) await send(files);
      else toast("There are no files in that.");
    } catch (error) {
      complain(error instanceof DOMException ? new Refusal("The browser may not read those files.") : error);
    }
    note.hidden = true;
    sending = null;
  });
}

async function filesIn(entry) {
  if (entry.isFile) return [[entry.fullPath.slice(1), await new Promise(entry.file.bind(entry))]];
  const [reader, found] = [entry.createReader(), []];
  for (;;) {
    const entries = await new Promise(reader.readEntries.bind(reader)); // It gives a hundred at a time.
    if (!entries.length) return found.flat();
    for (const each of entries) found.push(await filesIn(each));
  }
}

addEventListener("dragover", (event) => {
  if (!event.dataTransfer.types.includes("Files")) return;
  event.preventDefault();
  $("#drop-cover").hidden = false;
});
addEventListener("dragleave", ({ relatedTarget }) => {
  if (!relatedTarget) $("#drop-cover").hidden = true;
});
addEventListener("drop", (event) => {
  if (!event.dataTransfer.types.includes("Files")) return;
  event.preventDefault();
  $("#drop-cover").hidden = true;
  const found = [...event.dataTransfer.items]
    .filter(({ kind }) => kind === "file")
    .map((item) => {
      const [entry, file] = [item.webkitGetAsEntry(), item.getAsFile()];
      return entry?.isDirectory ? filesIn(entry) : [[file.name, file]];
    });
  add(Promise.all(found).then((lists) => lists.flat()));
});
addEventListener("beforeunload", (event) => sending && event.preventDefault());

for (const picker of [$("#file-picker"), $("#folder-picker")]) {
  picker.addEventListener("change", () => {
    add([...picker.files].map((file) => [file.webkitRelativePath || file.name, file]));
    picker.value = "";
  });
}
for (const button of document.querySelectorAll("[data-choose]")) {
  button.addEventListener("click", () => $(`#${button.dataset.choose}`).click());
}
$("button", note).addEventListener("click", () => sending?.abort());
$("#sample").addEventListener("click", () => act("POST", "sample"));
write($("#limit"), LIMIT);
