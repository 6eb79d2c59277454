// One turn to teach: the talk, the possible replies, and what the bot believes.

import { bubble, count, h, percent, remember } from "../dom.js";
import { keyButton, redraw } from "./shell.js";

const SHOWN_AT_FIRST = 6;
const NUMBER_KEYS = "1234567890";
const REASONS = {
  likely_to_fail: ["bad", "Likely to fail", "It expects this dialogue to go badly."],
  unsure: ["warn", "Unsure", "It can't tell which reply is best."],
  important: ["warn", "Matters a lot", "The choice here changes the result a good deal."],
  early: ["accent", "Still learning", "It asks on every turn while the budget lasts."],
  random: ["accent", "Spot check", "It asks on some turns at random."],
};

let expanded = null; // The turn whose less likely replies are showing.

const bar = (share) => h("div.bar", null, h("div", { style: { width: percent(share) } }));

export const studentOption = (view) => view.options.find((option) => option.student);

export const describe = (view, { action, good }) =>
  action === undefined
    ? `You called it ${good ? "good" : "bad"}: “${studentOption(view).text}”`
    : `You chose: “${view.options.find((option) => option.action === action).text}”`;

/** `after(turn)` may add something below each of the bot's replies, and `heard(turn)` above. */
export function talk(view, { after, heard, whole, latest } = {}) {
  const attributes = { tabindex: 0, role: "region", "aria-label": "Transcript" };
  const last = latest === undefined ? null : bubble("user", latest);
  last?.classList.add("latest");
  return h(
    `div.talk${whole ? ".whole" : ""}`,
    attributes,
    bubble("bot", view.welcome),
    view.transcript.map((turn) => [
      bubble("user", turn.text),
      heard?.(turn),
      bubble(turn.chooser === "person" ? "person" : "bot", turn.reply),
      after?.(turn),
    ]),
    last,
  );
}

function why(view) {
  const reasons = view.reasons.map((reason) => REASONS[reason]);
  return h(
    "div.row",
    null,
    reasons.map(([tone, name]) => h(`span.tag.${tone}`, null, name)),
    view.simulated && h("span.tag", null, "Simulated user"),
    h("span.hint", null, reasons.map((reason) => reason[2]).join(" ")),
  );
}

function optionButton(option, place, teach) {
  const key = NUMBER_KEYS[place];
  const values =
    `${option.name} · turn cost ${option.q_turn.toFixed(1)}` +
    ` · success value ${option.q_success.toFixed(1)}`;
  return h(
    `button.option${option.student ? ".student" : ""}`,
    { "data-key": key, "aria-keyshortcuts": key, onclick: () => teach({ action: option.action }) },
    h("kbd", { "aria-hidden": "true" }, key ?? "·"),
    h("span", null, option.text, remember("values") && h("small", null, values)),
    option.student && h("span.tag.accent", null, "Bot's choice"),
  );
}

function replies(view, teach) {
  const id = `${view.dialogue}:${view.turn}`;
  const likely = view.options.filter(
    (option, place) => option.student || (option.sensible && place < SHOWN_AT_FIRST),
  );
  // The rest follow, so that a reply keeps its number when more are shown.
  const rest = view.options.filter((option) => !likely.includes(option));
  const shown = expanded === id ? [...likely, ...rest] : likely;
  const showMore = () => {
    expanded = expanded === id ? null : id;
    redraw();
  };
  const showValues = () => {
    remember("values", !remember("values"));
    redraw();
  };
  return [
    h(
      "div.row.spread",
      null,
      h("h2", null, "What should the bot say?"),
      h(
        "div",
        null,
        rest.length > 0 &&
          keyButton("button.quiet.small", "m", expanded === id ? "Fewer" : "More", showMore),
        keyButton("button.quiet.small", "v", "Values", showValues),
      ),
    ),
    h(
      "ol.options",
      null,
      shown.map((option, place) => h("li", null, optionButton(option, place, teach))),
    ),
  ];
}

function forecast(view) {
  const chances = [...view.transcript.map((turn) => turn.forecast), view.forecast];
  const label = `Forecast at each turn: ${chances.map(percent).join(", ")}`;
  return h(
    "section.card.stack",
    null,
    h(
      "div.row.spread",
      null,
      h("h2", null, "Chance of success"),
      h("b", null, percent(view.forecast)),
    ),
    h(
      "div.forecast",
      { role: "img", "aria-label": label },
      chances.map((chance) => h("div", { style: { height: percent(chance) } })),
    ),
    h("p.hint", null, "The bot's own forecast, turn by turn."),
  );
}

function belief(view) {
  const known = view.belief.filter((slot) => slot.values.length || slot.ruled_out.length);
  const unknown = view.belief.filter((slot) => !known.includes(slot)).map((slot) => slot.label);
  return h(
    "section.card",
    null,
    h("h2", null, "What it believes"),
    h(
      "div.belief",
      null,
      known.map(({ label, values, ruled_out }) => [
        h("h3", null, label),
        values.map(({ words, p }) => [
          h("span", null, words),
          bar(p),
          h("span.hint", null, percent(p)),
        ]),
        ruled_out.length > 0 && h("span.wide", null, `not ${ruled_out.join(", ")}`),
      ]),
      unknown.length > 0 && [
        h("h3", null, "not said yet"),
        h("span.wide", null, unknown.join(", ")),
      ],
    ),
  );
}

function goals(view) {
  if (!view.goals.length) return null;
  const line = ({ words, p }) => [
    h("span", null, words.join(", ") || "Nothing said yet"),
    bar(p),
    h("span.hint", null, percent(p)),
  ];
  const lines = h("div.belief.goals", null, view.goals.map(line));
  return h("section.card.stack", null, h("h2", null, "Likeliest goals"), lines);
}

function matches({ matches: { count: total, columns, rows } }) {
  const row = (tag, cells) =>
    h(
      "tr",
      null,
      cells.map((cell) => h(tag, null, cell)),
    );
  return h(
    "section.card.stack",
    null,
    h("h2", null, total ? count(total, "matching row") : "Nothing matches"),
    total > 0 &&
      h(
        "table",
        null,
        h("thead", null, row("th", columns)),
        h(
          "tbody",
          null,
          rows.map((cells) => row("td", cells)),
        ),
      ),
    total > rows.length && h("p.hint", null, `And ${total - rows.length} more.`),
  );
}

/** `teach` gets {action} for an example or {good} for a critique. */
export function card(view, { teach, top, buttons, bottom, critiqueOnly }) {
  const student = studentOption(view);
  const judged = [
    h("h2", null, "Was this a good reply?"),
    h("p.notice.accent", null, student.text),
  ];
  return h(
    "div.panes",
    null,
    h(
      "section.card.stack",
      { id: "request", "aria-label": "Request" },
      top,
      why(view),
      talk(view, { latest: view.text }),
      critiqueOnly ? judged : replies(view, teach),
      bottom,
      h(
        "div.row.actions",
        null,
        !critiqueOnly &&
          keyButton("button", "a", "Approve", () => teach({ action: student.action })),
        keyButton("button", "g", "Good", () => teach({ good: true })),
        keyButton("button", "b", "Bad", () => teach({ good: false })),
        buttons,
      ),
    ),
    h("div.stack", null, goals(view), belief(view), matches(view), forecast(view)),
  );
}
