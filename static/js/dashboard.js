// The dashboard: four figures and the success curve, refreshed while the page is in view.

import { staffCall } from "./api.js";
import { byId, count, percent } from "./dom.js";

const REFRESH_MS = 1000;
let chart = null;

/** A design token as a colour that a canvas understands. */
function colour(token) {
  const probe = byId("chart");
  probe.style.color = `var(--${token})`;
  const resolved = getComputedStyle(probe).color;
  probe.style.color = "";
  return resolved;
}

function drawCurve({ curve, threshold }) {
  const data = [
    curve.dialogues,
    curve.success,
    curve.success.map(() => threshold),
    curve.success.map((success) => Math.min(success, threshold)),
  ];
  if (chart) return chart.setData(data);
  const axis = { stroke: () => colour("muted"), grid: { stroke: () => colour("line"), width: 1 } };
  const value = (_, share) => (share == null ? "–" : percent(share));
  const noPoints = { show: false };
  const options = {
    width: byId("chart").clientWidth,
    height: 320,
    scales: { x: { time: false }, y: { range: [0, 1.02] } },
    axes: [
      { ...axis, incrs: [1, 2, 5, 10, 20, 50, 100, 200, 500, 1e3, 5e3, 1e4, 5e4, 1e5, 1e6] },
      { ...axis, values: (_, ticks) => ticks.map(percent) },
    ],
    series: [
      { label: "Dialogue" },
      { label: "Success", stroke: () => colour("accent"), width: 2, value },
      { label: "Threshold", stroke: () => colour("warn"), dash: [6, 4], points: noPoints, value },
      {
        label: "At risk",
        stroke: () => colour("bad-wash"),
        points: noPoints,
        value: (_, share) => value(_, share == null ? null : threshold - share),
      },
    ],
    bands: [{ series: [2, 3], fill: () => colour("bad").replace(")", ", 0.25)") }],
  };
  chart = new uPlot(options, data, byId("chart"));
  new ResizeObserver(() =>
    chart.setSize({ width: byId("chart").clientWidth, height: 320 }),
  ).observe(byId("chart"));
}

function setFigure(id, number, note) {
  byId(id).textContent = number;
  byId(`${id}-note`).textContent = note;
}

function show(report) {
  const { rated, threshold } = report;
  const others = `${report.unrated} unrated, ${report.open} open.`;
  const latest = count(Math.min(rated, report.window), "rated dialogue");
  setFigure(
    "success",
    rated ? percent(report.curve.success.at(-1)) : "–",
    rated ? `Over the last ${latest}. ${others}` : `No ratings yet. ${others}`,
  );
  setFigure(
    "risk",
    rated ? report.risk_index.toFixed(1) : "–",
    `The area under ${percent(threshold)} success. Lower is safer.`,
  );
  setFigure("budget", report.budget_used, `Of ${count(report.budget, "teacher answer")}.`);
  setFigure(
    "version",
    report.policy_version,
    `Learned from ${count(report.serving.trained_dialogues, "dialogue")}.` +
      (report.worker_running ? "" : " No worker is running."),
  );
  byId("chart-note").textContent = rated
    ? `The trailing average of up to ${report.window} ratings. Shading marks the risk area.`
    : "The curve starts with the first rating. Open the chat, talk, and say how it went.";
  if (rated) drawCurve(report);
}

async function refresh() {
  try {
    if (!document.hidden) show(await staffCall("GET", "/api/admin/dashboard"));
    byId("problem").hidden = true;
  } catch (error) {
    byId("problem").textContent = `These figures may be out of date. ${error.message}`;
    byId("problem").hidden = false;
  }
  setTimeout(refresh, REFRESH_MS);
}

refresh();
