// Numbers and names as the user reads them.

import { constants } from "./api.js";

export const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);
export const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
export const baseName = (name) => name.split("/").at(-1);

export function number(value, decimals) {
  const text = value.toFixed(decimals);
  return Number(text) === 0 ? text.replace("-", "") : text.replace("-", "−");
}

/** How values in the unit `own` are shown. Only temperatures follow the chosen unit. */
export function conversion(own, chosen) {
  const [gain, offset] = constants.conversions[own]?.[chosen] ?? [1, 0];
  return {
    unit: constants.conversions[own] && chosen ? chosen : own,
    shown: (value) => value * gain + offset,
    own: (value) => (value - offset) / gain,
  };
}

/** How a frame's values are named and written. Only a sensor's own values are called measured. */
export function wording(facts, chosenUnit) {
  const { meaning, estimated, decimals } = facts;
  const scale = conversion(facts.unit, chosenUnit);
  const ofSensor = ["temperatures", "counts", "numbers"].includes(meaning);
  const figure = (value, more = 0) => number(scale.shown(value), decimals + more);
  const withUnit = (value) =>
    meaning === "levels" ? `level ${figure(value)}` : `${figure(value)} ${scale.unit}`.trim();
  return {
    ...scale,
    figure,
    withUnit,
    unitName: scale.unit || { levels: "Level", classes: "Class" }[meaning] || "No unit",
    measured: ofSensor && !estimated,
    before: ofSensor && !estimated ? "Measured" : "Input",
    after: ofSensor ? "Estimate" : "Result",
    mark: ofSensor ? "≈ " : "",
    hottest: meaning === "temperatures" ? "Hottest" : "Highest",
    coldest: meaning === "temperatures" ? "Coldest" : "Lowest",
  };
}
