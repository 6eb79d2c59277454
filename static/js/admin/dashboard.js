// The dashboard, refreshed while the page is in view.

import { root, staffCall } from "../api.js";
import { byId, count, h, percent } from "../dom.js";
import { lineChart } from "./charts.js";

const REFRESH_MS = 1000;
const REST_FACTOR = 30; // A large store takes longer to sum up, so it is asked less often.
const { arm, users } = byId("dashboard").dataset;
const chosen = `arm=${arm}&users=${users}`;
const whole = (number) => Math.round(number).toLocaleString("en");
const openDialogues = (filter) => location.assign(`${root}/admin/dialogues?${chosen}&${filter}`);

const drawSuccess = lineChart(byId("chart"), {
  x: "Rated dialogue",
  rates: true,
  height: 230,
  series: [
    { label: "Success", colour: "accent" },
    { label: "Threshold", colour: "warn", dashed: true },
    {},
    {},
    {},
  ],
  bands: [
    { between: [2, 3], colour: "bad", opacity: 0.55 },
    { between: [4, 5], colour: "accent" },
  ],
  onPick: (point) => openDialogues(`point=${point}`),
});
const drawTests = lineChart(byId("tests"), {
  x: "Dialogues learned",
  rates: true,
  series: [
    { label: "Test", colour: "edge", dots: true },
    { label: "Fit", colour: "accent" },
    { label: "Target", colour: "warn", dashed: true },
  ],
  onPick: (learned) => location.assign(`${root}/admin/releases?${chosen}&learned=${learned}`),
});
const drawSpending = lineChart(byId("spending"), {
  x: "Time",
  time: true,
  series: [{ label: "Answers", colour: "accent", stepped: true }],
  onPick: (at) => openDialogues(`only=taught&until=${new Date(1000 * at).toISOString().slice(0, 10)}`),
});

function setFigure(id, number, note) {
  byId(id).textContent = number ?? "–";
  byId(`${id}-note`).textContent = note;
}

function setAnswer(id, tone, text) {
  Object.assign(byId(id), { hidden: false, className: `tag ${tone}`, textContent: text });
}

function showSafety(report) {
  const { rated, threshold, curve, people, likely } = report;
  const [now, low, high] = [curve.success, curve.low, curve.high].map((values) => values.at(-1));
  const [, least, most] = likely ?? []; // Wider than the curve's where a few people rate a lot.
  const bar = percent(threshold);
  const tooFew = rated < report.few;
  const caution = rated && tooFew ? " Too few dialogues to tell." : "";
  if (tooFew) setAnswer("safe", "", "Too few dialogues to tell");
  else if (least > threshold) setAnswer("safe", "good", `Yes: above ${bar}`);
  else if (most < threshold) setAnswer("safe", "bad", `No: below ${bar}`);
  else if (low > threshold) setAnswer("safe", "", "Too few people have rated to tell");
  else if (high < threshold) setAnswer("safe", "warn", `Below ${bar}, but few people have rated`);
  else setAnswer("safe", "warn", `Too near ${bar} to tell`);
  const latest = count(Math.min(rated, report.window), "rated dialogue");
  setFigure(
    "success",
    rated ? percent(now) : null,
    rated
      ? `Over the last ${latest}, from ${count(people, "participant")}: likely ${percent(least)} to ${percent(most)}.`
      : "No ratings yet.",
  );
  setFigure(
    "risk",
    report.risk_index?.toFixed(1),
    `The area under ${bar} success. Lower is safer.${caution}`,
  );
  setFigure(
    "disruptiveness",
    rated ? `${whole(100 * report.disruptiveness)} points` : null,
    `The furthest that success fell below ${bar}.${caution}`,
  );
  setFigure(
    "persistence",
    rated ? whole(report.persistence) : null,
    `Rated dialogues spent at or below ${bar}.${caution}`,
  );
  byId("chart-note").textContent = rated
    ? `The trailing average of up to ${report.window} ratings, with its 95% interval. ` +
      "Red marks the risk area. Click a point to read its dialogues."
    : "The curve starts with the first rating. Open the chat, talk, and say how it went.";
  drawSuccess([
    curve.dialogues,
    curve.success,
    curve.success.map(() => threshold),
    curve.success.map((success) => Math.min(success, threshold)),
    curve.high,
    curve.low,
  ]);
}

function showLearning({ tests, serving, policy_version, few }) {
  const target = percent(tests.target);
  const told = tests.fit && tests.dialogues.at(-1) >= few;
  const gain = told && Math.round(100 * (tests.fit.at(-1) - tests.fit[0]));
  if (!told) setAnswer("learning", "", "Too few dialogues to tell");
  else if (gain >= 3) setAnswer("learning", "good", `Yes: up ${gain} points`);
  else if (gain <= -3) setAnswer("learning", "warn", `Down ${-gain} points`);
  else setAnswer("learning", "", "Holding steady");
  const learned = serving.trained_dialogues - serving.left_out;
  setFigure("version", policy_version, `Learned from ${count(learned, "dialogue")}.`);
  const tested = serving.simulated_success;
  setFigure(
    "tested",
    tested === null ? null : percent(tested),
    tested === null ? "This version has not been tested." : "This version, with no teacher.",
  );
  const lasting = tests.lasting_crossing;
  setFigure(
    "hitting",
    told ? (tests.hitting_time === null ? "Never" : whole(tests.hitting_time)) : null,
    `Dialogues until the fit reaches ${target}.${told ? "" : " Too few to tell."}`,
  );
  byId("tests-note").textContent = tests.dialogues.length
    ? `Each dot is a version's test${tests.fit ? ", and the solid line is the fitted curve" : ""}. ` +
      (lasting === null
        ? `The latest test is below ${target}.`
        : `Every test since dialogue ${whole(lasting)} has reached ${target}.`)
    : "The curve starts when the worker publishes a version.";
  const each = (value) => tests.dialogues.map(() => value);
  drawTests([tests.dialogues, tests.success, tests.fit ?? each(null), each(tests.target)]);
}

function showTeaching({ teaching, budget, budget_used, few }) {
  const spent = teaching.spent.at(-1) ?? 0;
  const left = budget - budget_used;
  setAnswer("cost", left || !budget ? "" : "warn", `${whole(left)} left`);
  const others = budget_used > spent ? ` Another ${whole(budget_used - spent)} went to other users or to deleted dialogues.` : "";
  setFigure("budget", whole(spent), `Of ${count(budget, "teacher answer")}.${others}`);
  setFigure("minutes", teaching.minutes.toFixed(1), `Spent on ${count(teaching.lessons, "lesson")}.`);
  const timed = teaching.answers_timed;
  const spread = timed < few ? "Too few to tell." : `9 in 10 within ${teaching.slow_seconds.toFixed(1)} s.`;
  setFigure(
    "answers",
    timed ? `${teaching.median_seconds.toFixed(1)} s` : null,
    `The median. ${spread}`,
  );
  byId("spending-note").textContent = teaching.lessons
    ? "Budget used over time. Click to read the dialogues taught by then."
    : "Nobody has taught yet. The curve starts with the first answer in the console.";
  drawSpending([teaching.times, teaching.spent]);
}

function showDialogues({ ended, unrated, open, endings, feedback_rate, mean_turns, few }) {
  const caution = ended < few ? " Too few to tell." : "";
  setFigure(
    "feedback",
    ended ? percent(feedback_rate) : null,
    `Users rated this share of ${count(ended, "finished dialogue")}.${caution}`,
  );
  setFigure("unrated", whole(unrated), `Neither successes nor failures. ${whole(open)} more are open.`);
  setFigure("length", mean_turns?.toFixed(1), `Turns in a finished dialogue, on average.${caution}`);
  for (const [ending, number] of Object.entries(endings)) {
    byId(`bar-${ending}`).style.width = percent(number / (ended || 1));
    byId(`count-${ending}`).textContent = whole(number);
  }
}

let alertsShown = "";

function showAlerts({ alerts, has_other_users, ended }) {
  if (has_other_users && !ended) {
    const others = users === "live" ? "simulated" : "live";
    const path = `/admin?arm=${arm}&users=${others}`;
    alerts.push({ tone: "", text: `So far this arm has only ${others} users.`, action: "Show them", path });
  }
  if (alertsShown === (alertsShown = JSON.stringify(alerts))) return; // Don't announce them again.
  byId("alerts").hidden = !alerts.length;
  byId("alerts").replaceChildren(
    ...alerts.map(({ tone, text, action, path }) =>
      h("p", { class: `notice ${tone}` }, `${text} `, path ? h("a", { href: root + path }, action) : null),
    ),
  );
}

async function refresh() {
  const began = performance.now();
  let report = null;
  try {
    if (!document.hidden) report = await staffCall("GET", `/api/admin/dashboard?${chosen}`);
    byId("problem").hidden = true;
  } catch (error) {
    byId("problem").textContent = `These figures may be out of date. ${error.message}`;
    byId("problem").hidden = false;
  }
  const rest = Math.min(REST_FACTOR * (performance.now() - began), 5 * REFRESH_MS);
  setTimeout(refresh, Math.max(REFRESH_MS, rest));
  if (!report) return;
  for (const show of [showAlerts, showSafety, showLearning, showTeaching, showDialogues]) show(report);
}

refresh();
