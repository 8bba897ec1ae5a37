// What the file holds, and what the user should know before trusting its numbers.

import { $, element, keyed } from "./dom.js";
import { onScene, scene } from "./scene.js";
import { state } from "./store.js";
import { capital } from "./words.js";

const MEANINGS = {
  counts: "These are the sensor’s raw counts, not temperatures.",
  levels: "This is only a picture. Its levels are not temperatures.",
  colours: "This is a colour picture, with no temperatures to read.",
  numbers: "The file does not state a unit, so these are plain numbers.",
  classes: "These values name classes. They are repeated, not estimated.",
};
const REMARKS = ["warning", "note"];

function remarks({ note, facts, keepsReadings, result }) {
  const { meaning, unit, estimated, bands } = scene.before?.facts ?? {};
  const notes = [
    note,
    result?.account,
    !(meaning === "numbers" && unit) && MEANINGS[meaning],
    bands > 1 && `The first of its ${bands} bands is shown. All are upscaled.`,
    ...facts.filter(([name]) => name === "note").map(([, words]) => words),
  ];
  const warnings = [
    estimated && "This file was upscaled before, so its own values are estimates too.",
    keepsReadings === false &&
      scene.words?.measured &&
      "This model does not keep the readings: the result’s means differ from the measured ones.",
    ...facts.filter(([name]) => name === "warning").map(([, words]) => `${capital(words)}.`),
  ];
  const of = (kind, texts) => texts.filter(Boolean).map((words) => [kind, words]);
  return [...of("warning", warnings), ...of("note", notes)];
}

function lines({ name, facts, result }) {
  const said = facts.flatMap(([, words]) => words.split(/[;,] /));
  const news = result?.notes.filter((note) => !note.split(", ").every((part) => said.includes(part)));
  const made = result ? [["result", [result.name, ...news].join("\n")]] : [];
  return [["name", name], ...facts.filter(([title]) => !REMARKS.includes(title)), ...made];
}

onScene(() => {
  const { current } = state;
  if (!current) return;
  keyed(
    $("#remarks"),
    remarks(current),
    String,
    ([kind, words]) => element("p", { class: kind }, words),
    () => {},
  );
  const parts = lines(current).flatMap(([title, words]) => [
    ["dt", capital(title)],
    ["dd", words, title],
  ]);
  keyed(
    $("#about dl"),
    parts,
    String,
    ([tag, words]) => element(tag, {}, words),
    () => {},
  );
});
