// The table of readings, and the choice of their unit.

import { constants } from "./api.js";
import { $, element, icon, keyed, radios, write } from "./dom.js";
import { removeMarker } from "./markers.js";
import { onReadings, readingOf } from "./readings.js";
import { scene } from "./scene.js";
import { editSettings, state } from "./store.js";
import { fit, visit } from "./viewport.js";

const WHOLE = { name: "Whole picture", kind: "whole" };
const HEADING = { name: "", kind: "heading" };

const showUnit = radios($("#unit"), Object.keys(constants.conversions), String, (unit) => editSettings({ unit }));

function create({ name, kind }) {
  const cells = (tag, ...texts) => texts.map((text) => element(tag, {}, text));
  if (kind === "heading") return element("thead", {}, element("tr", {}, ...cells("th", "", "Min", "Mean", "Max")));
  const show = element("button", { type: "button", class: "link", title: "Show it in the picture" }, name);
  const title = element("div", {}, show, element("span"));
  show.addEventListener("click", () => {
    const found = readingOf(name);
    if (kind === "whole") fit();
    else if (kind === "box" && found)
      visit(found.x + found.width / 2, found.y + found.height / 2, found.width, found.height);
    else if (found) visit(found.x, found.y, 1, 1);
  });
  if (kind !== "whole") {
    const remove = element(
      "button",
      { type: "button", class: "quiet icon", "aria-label": `Remove ${name}` },
      icon("close"),
    );
    remove.addEventListener("click", () => removeMarker(name));
    title.append(remove);
  }
  const row = (side) => element("tr", { class: side }, element("th", { scope: "row" }), ...cells("td", "", "", ""));
  const heading = element("tr", { class: "title" }, element("th", { colspan: 4, scope: "rowgroup" }, title));
  return element("tbody", {}, heading, row("measured"), row("estimate"));
}

function update(group, { name, kind }) {
  const { words, before, after, stale } = scene;
  if (kind === "heading") return write($("th", group), words.unitName);
  const { width, height, whole, decimals } = before.facts;
  const isArea = kind === "whole" || kind === "box";
  const found =
    kind === "whole" ? !stale && { width, height, measured: whole, estimate: after?.facts.whole } : readingOf(name);
  const where = !found
    ? ""
    : isArea
      ? `${found.width} × ${found.height}`
      : `x ${Math.floor(found.x)}, y ${Math.floor(found.y)}`;
  write($(".title span", group), where);
  const fill = (side, title, mark, ready) => {
    const [heading, ...cells] = $(`.${side}`, group).children;
    write(heading, title);
    cells.forEach((cell, index) => {
      const more = Number(isArea && index === 1 && !decimals); // A mean of whole numbers has a fraction.
      const text = !ready ? "…" : found[side] ? mark + words.figure(found[side][index], more) : "No data";
      write(cell, isArea || index === 1 ? text : "");
    });
  };
  fill("measured", words.before, "", found);
  fill("estimate", words.after, words.mark, found && after);
}

onReadings(() => {
  $("#readings").hidden = !scene.hasValues;
  if (!scene.hasValues) return;
  const { markers } = state.current;
  $("#unit").hidden = scene.before.facts.meaning !== "temperatures";
  showUnit(scene.words.unit);
  keyed($("#readings table"), [HEADING, WHOLE, ...markers], ({ name }) => name, create, update);
  const caution = scene.words.measured ? "The new pixels are estimates. Quote the measured values. " : "";
  write($("#readings .help"), caution + (markers.length ? "" : "Place a spot or a box to read a part."));
});
