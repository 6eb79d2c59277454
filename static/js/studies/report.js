// A study's success over time, one chart for each arm.

import { lineChart } from "../admin/charts.js";

const series = [
  { label: "Said yes", colour: "accent" },
  { label: "Fully completed", colour: "text" },
  { label: "At least partly", colour: "warn", dashed: true },
];

for (const element of document.querySelectorAll("[data-curves]")) {
  const { dialogues, subjective, full, partial } = JSON.parse(element.dataset.curves);
  lineChart(element, { x: "Dialogue", series, rates: true })([
    dialogues,
    subjective,
    full,
    partial,
  ]);
}
