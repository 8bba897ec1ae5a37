// The list of files, and the progress of them all.

import { $, ARROWS, element, icon, keyed, write } from "./dom.js";
import { act, editSettings, isBusy, state, subscribe } from "./store.js";
import { baseName, counted } from "./words.js";

const STATUSES = { waiting: "Waiting", cancelled: "Cancelled", skipped: "Passed over" };

const list = $("#file-list");
let selected = null;

function statusOf({ status, progress, frames, kind, burst, failure }) {
  if (status === "working") return progress ? `Working, ${Math.floor(progress * 100)} %` : "Working…";
  if (status === "failed") return `Failed: ${failure.replace(/^.*? cannot be .*?: /, "")}`;
  if (status !== "done") return STATUSES[status];
  if (burst) return `Merged ×${state.settings.scale}`;
  return `Done ×${state.settings.scale}${frames > 1 ? ` · ${counted(frames, kind === "map" ? "layer" : "frame")}` : ""}`;
}

function create({ id, name, burst }) {
  const parts = ["thumbnail", "name", "status"].map((part) => element("span", { class: part }));
  const open = element("button", { type: "button", class: "open" }, ...parts);
  const remove = element(
    "button",
    { type: "button", class: "quiet icon remove", title: "Remove from the list" },
    icon("close"),
  );
  parts[1].textContent = burst ? `Burst: ${baseName(name)}` : baseName(name);
  remove.ariaLabel = `Remove ${name}`;
  open.addEventListener("click", () => editSettings({ selected: id }));
  remove.addEventListener("click", async () => {
    await act("POST", "remove", { item: id });
    $("[aria-current=true]", list)?.focus({ preventScroll: true });
  });
  return element("li", { class: "file" }, open, remove);
}

function update(row, item) {
  const [open, remove] = row.children;
  const isCurrent = item.id === state.settings.selected;
  const look = JSON.stringify([item, isCurrent, state.settings.scale]);
  if (row.look === look) return; // A flight has thousands of rows.
  row.look = look;
  row.dataset.status = item.status;
  open.title = item.failure || item.name;
  open.ariaCurrent = String(isCurrent);
  open.tabIndex = remove.tabIndex = isCurrent ? 0 : -1; // The list is one stop, and the arrows move within it.
  write($(".status", row), statusOf(item));
  const thumbnail = $(".thumbnail", row);
  if ($("img", thumbnail)) return;
  thumbnail.replaceChildren(thumbnailOf(item));
}

export function thumbnailOf({ thumbnail, status }) {
  if (thumbnail) return element("img", { loading: "lazy", alt: "", src: `api/thumbnails/${thumbnail}` });
  return icon(status === "failed" ? "warning" : "file");
}

list.addEventListener("keydown", (event) => {
  const [right, down] = ARROWS[event.key] ?? [];
  if (right === undefined) return;
  const row = event.target.closest(".file");
  const next = (right + down > 0 ? row.nextElementSibling : row.previousElementSibling)?.firstElementChild;
  next?.focus();
  next?.click();
  event.preventDefault();
});

$("#cancel").addEventListener("click", () => act("POST", "cancel"));
$("#resume").addEventListener("click", () => act("POST", "resume"));
$("#clear").addEventListener("click", () => $("#clear-dialog").showModal());
$("#clear-dialog").addEventListener("submit", ({ submitter }) => submitter.value && act("POST", "remove"));

function showBatch(items) {
  const count = (status) => items.filter((item) => item.status === status).length;
  const [total, busy] = [items.length - count("skipped"), items.filter(isBusy).length];
  const others = ["failed", "cancelled"].filter(count).map((status) => `${count(status)}\u00a0${status}`);
  write($("#batch-words"), [`${count("done")} of ${total} done`, ...others].join(", "));
  $("#cancel").hidden = $("#batch-progress").hidden = !busy;
  $("#resume").hidden = Boolean(busy) || !count("cancelled");
  $("#clear").hidden = Boolean(busy);
  $("#batch-progress").value = (total - busy + items.reduce((sum, item) => sum + item.progress, 0)) / (total || 1);
  document.title = busy ? `${total - busy} of ${total} · jsr` : "jsr";
}

const showSelected = () =>
  $("[aria-current=true]", list)?.scrollIntoView({ block: "nearest", inline: "nearest", container: "nearest" });
new ResizeObserver(showSelected).observe(list);

let listed = {};
subscribe(({ items, settings }) => {
  if (items === listed.items && settings === listed.settings) return; // A marker is being dragged.
  listed = { items, settings };
  for (const part of document.querySelectorAll(".with-files")) part.hidden = !items.length;
  $("#welcome").hidden = items.length > 0;
  keyed(list, items, (item) => item.id, create, update);
  showBatch(items);
  if (selected !== settings.selected) showSelected();
  selected = settings.selected;
});
