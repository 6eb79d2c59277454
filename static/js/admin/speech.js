// Word error rate over time, and success against it for each arm.

import { staffCall } from "../api.js";
import { byId, count, h, percent } from "../dom.js";
import { lineChart } from "./charts.js";

const PERIODS = { 3600: "hour", 86400: "day", 604800: "week", 2419200: "four weeks" };

function inWords(estimate, format = percent) {
  if (!estimate) return "unknown";
  const { value, low, high } = estimate;
  return format(value) + (low === null ? "" : ` (${format(low)} to ${format(high)})`);
}

function section(kind, title, note, chart) {
  const place = chart && h("div.chart", { role: "img", "aria-label": `${title}. ${note}` });
  byId("report").append(h(kind, null, h("h2", null, title), h("p.hint", null, note), place));
  if (!chart) return;
  const { label, xs, estimates, scale = 1, ...options } = chart;
  const column = (key) => estimates.map((each) => (each?.[key] == null ? null : scale * each[key]));
  lineChart(place, {
    ...options,
    series: [{ label, colour: "accent" }, {}, {}],
    bands: [{ between: [2, 3], colour: "accent" }],
  })([xs, column("value"), column("high"), column("low")]);
}

function showArm(arm, rates) {
  const judged = count(arm.judged, "rated dialogue");
  const odds = inWords(arm.slope, (slope) => Math.exp(slope / 10).toFixed(2));
  const effect = arm.slope
    ? `Over ${judged}, ten points more multiply the odds of success by ${odds}.`
    : `A regression needs ten rated dialogues, with both outcomes and differing rates. It has ${arm.judged}.`;
  section(
    "section.card.stack",
    `Success on ${arm.name}`,
    `Word error rate ${inWords(arm.word_error_rate)}. ${effect}`,
    arm.slope && {
      label: "Success",
      x: "Word error rate, %",
      xs: arm.success.map((_, place) => Math.round(100 * rates[place])),
      estimates: arm.success,
      rates: true,
    },
  );
}

function show(report) {
  byId("none").hidden = report.turns > 0;
  if (!report.turns) return;
  const simulated = report.simulated ? ` (${report.simulated} with simulated users)` : "";
  section(
    "section.card.stack.whole-row",
    `Word error rate: ${inWords(report.word_error_rate)}`,
    `From ${count(report.turns, "checked turn")} in ${count(report.dialogues, "dialogue")}` +
      `${simulated}, by ${PERIODS[report.period_seconds]}. Brackets and bands are 95% intervals.`,
    {
      label: "Word error rate, %",
      x: "From",
      xs: report.over_time.map(({ at }) => at),
      estimates: report.over_time.map((period) => period.word_error_rate),
      scale: 100,
      time: true,
    },
  );
  for (const arm of report.arms) showArm(arm, report.rates);
}

try {
  show(await staffCall("GET", "/api/admin/speech"));
} catch (error) {
  byId("problem").textContent = error.message;
  byId("problem").hidden = false;
} finally {
  byId("loading").hidden = true;
}
