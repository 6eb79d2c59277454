// The chart of a dialogue's two Q heads.

import { byId } from "../dom.js";
import { lineChart } from "./charts.js";

const values = JSON.parse(byId("heads").dataset.values);
const head = (name) => values.map((value) => value?.[name] ?? null);

lineChart(byId("heads"), {
  x: "Turn",
  height: 150,
  series: [
    { label: "Q success", colour: "accent" },
    { label: "Q turn", colour: "warn", dashed: true },
  ],
})([values.map((_, index) => index + 1), head("success"), head("turn")]);
