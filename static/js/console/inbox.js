// The Inbox tab: words that the bot didn't understand, and what they mean.

import { bubble, byId, count, h } from "../dom.js";
import { picker, stepKeys } from "./picker.js";
import { api, attempt, emptyState, keyButton, notLoaded, redraw, taught, tell } from "./shell.js";

const PLAIN_MEANINGS = {
  affirm: "Yes",
  negate: "No",
  reqalts: "Wants a different one",
  repeat: "Wants that said again",
  restart: "Wants to start over",
  help: "Wants help",
  hello: "Hello",
  thankyou: "Thanks",
  bye: "Goodbye",
  null: "Off topic",
};

let inbox = null;
let slots = null;
let failure = null;
let chosenId = null;
let parts = []; // The acts of a meaning that is being put together.

function inWords({ act, slot, value }) {
  const known = slots.find((entry) => entry.slot === slot);
  const label = known?.label ?? slot;
  const words = known?.values.find((entry) => entry.value === value)?.words ?? value;
  if (slot === "this") return "Doesn't mind";
  if (act === "inform") return `Wants ${label}: ${words}`;
  if (act === "deny") return `Doesn't want ${label}: ${words}`;
  if (act === "confirm") return `Asks if ${label} is ${words}`;
  if (act === "request") return `Asks for the ${label}`;
  return PLAIN_MEANINGS[act] ?? act;
}

const meaningInWords = (acts) => acts.map(inWords).join("; ");

const withValues = (act) =>
  slots.flatMap(({ slot, values }) => values.map(({ value }) => ({ act, slot, value })));

const allActs = () => [
  ...withValues("inform"),
  ...slots.map(({ slot }) => ({ act: "request", slot })),
  ...Object.keys(PLAIN_MEANINGS).map((act) => ({ act })),
  { act: "inform", slot: "this", value: "dontcare" },
  ...["deny", "confirm"].flatMap(withValues).filter(({ value }) => value !== "dontcare"),
];

async function reload() {
  try {
    slots ??= (await api("GET", "/vocabulary")).slots;
    inbox = await api("GET", "/inbox");
    for (const item of inbox.unclear) item.id = `${item.dialogue}-${item.turn}`;
    if (!inbox.unclear.some((item) => item.id === chosenId)) chosenId = inbox.unclear[0]?.id;
  } catch (error) {
    [inbox, failure] = [null, error];
  }
  redraw(inboxTab);
}

function choose(id) {
  [chosenId, parts] = [id, []];
  redraw(inboxTab);
}

async function change(work) {
  const done = await attempt(() => work().then(() => true));
  if (!done) return;
  parts = [];
  for (const box of byId("view").querySelectorAll("input")) box.value = "";
  byId("view").focus();
  await reload();
}

async function save(path, body, news) {
  const { correction } = await api("POST", path, body);
  taught(news, `/corrections/${correction}`);
}

const correct = ({ dialogue, turn, text }, acts) =>
  change(() =>
    save("/corrections", { dialogue, turn, acts }, `“${text}” now means: ${meaningInWords(acts)}.`),
  );

/** A box that suggests acts as one types. `take()` gives the act named, if just one is. */
function actBox(id, label, acts, key) {
  const named = acts.map((act) => [inWords(act), act]);
  const attributes = { id, list: `${id}-list`, "data-key": key, autocomplete: "off" };
  const field = h(
    "div.field",
    null,
    h(
      "label",
      { for: id },
      label,
      key && [" ", h("kbd", { "aria-hidden": "true" }, key.toUpperCase())],
    ),
    h("input", { ...attributes, placeholder: "Type to search" }),
    h(
      "datalist",
      { id: `${id}-list` },
      named.map(([words]) => h("option", { value: words })),
    ),
  );
  const take = () => {
    const typed = byId(id).value.trim().toLowerCase();
    const having = (test) => named.filter(([words]) => test(words.toLowerCase()));
    const [found] = [
      having((words) => words === typed),
      having((words) => words.startsWith("wants") && words.endsWith(`: ${typed}`)),
      having((words) => words.includes(typed)),
    ].filter((some) => some.length === 1);
    if (!found) tell("Pick one meaning from the list.", true);
    return found?.[0][1];
  };
  return [field, take];
}

function form(submit, ...children) {
  const onsubmit = (event) => {
    event.preventDefault();
    submit();
  };
  return h("form.row.end", { onsubmit }, children);
}

function meaningForm(item) {
  const [field, take] = actBox("meaning", "It means", allActs(), "f");
  const addPart = () => {
    const act = take();
    if (!act) return false;
    parts.push(act);
    byId("meaning").value = "";
    redraw(inboxTab);
    return true;
  };
  const submit = () =>
    ((parts.length && !byId("meaning").value) || addPart()) && correct(item, parts);
  const more = () => addPart() && byId("meaning").focus();
  return [
    parts.length > 0 &&
      h(
        "div.row",
        null,
        parts.map((act) => h("span.tag.accent", null, inWords(act))),
      ),
    form(
      submit,
      field,
      keyButton("button", null, "And also…", more),
      h("button.primary", null, "Save"),
    ),
  ];
}

function synonymForm() {
  const values = withValues("inform").filter(({ value }) => value !== "dontcare");
  const [field, take] = actBox("synonym-of", "always mean", values);
  const submit = () => {
    const [phrase, act] = [byId("phrase").value.trim(), take()];
    if (!act) return;
    const body = { phrase, slot: act.slot, value: act.value };
    change(() => save("/synonyms", body, `“${phrase}” now means: ${inWords(act)}.`));
  };
  const phrase = h(
    "div.field",
    null,
    h("label", { for: "phrase" }, "These words ", h("kbd", { "aria-hidden": "true" }, "A")),
    h("input", {
      id: "phrase",
      "data-key": "a",
      required: true,
      maxlength: 100,
      autocomplete: "off",
    }),
  );
  return h(
    "section.card.stack",
    null,
    h("h2", null, "Add a synonym"),
    form(submit, phrase, field, h("button", null, "Add")),
  );
}

function detail(item) {
  const guess = (acts, place) =>
    h(
      "button.option",
      { "data-key": String(place + 1), onclick: () => correct(item, acts) },
      h("kbd", { "aria-hidden": "true" }, String(place + 1)),
      h("span", null, meaningInWords(acts)),
    );
  const { dialogue, turn } = item;
  const dismiss = () => change(() => api("POST", "/dismissals", { dialogue, turn }));
  return h(
    "section.card.stack",
    { id: "unclear" },
    h(
      "div.row.spread",
      null,
      h("h2", null, "What did they mean?"),
      keyButton("button", "s", "Dismiss", dismiss),
    ),
    h(
      "div.talk",
      { tabindex: 0, role: "region", "aria-label": "Transcript" },
      bubble("bot", item.after),
      bubble("user", item.text),
    ),
    item.guesses.map(guess),
    meaningForm(item),
  );
}

function fixes() {
  const fix = ({ id, text, acts, synonym, teacher }) => {
    const undo = () =>
      change(() => api("DELETE", `/corrections/${id}`).then(() => tell("Undone.")));
    return h(
      "li.row.spread",
      null,
      h(
        "span",
        null,
        `“${text}” `,
        h(
          "span.hint",
          null,
          `${meaningInWords(acts)} · ${synonym ? "synonym" : "meaning"} by ${teacher}`,
        ),
      ),
      keyButton("button.quiet.small", null, "Undo", undo, { id: `fix-${id}` }),
    );
  };
  const state = inbox.fitting
    ? h("span.tag.warn", null, "Learning…")
    : h("span.tag.good", null, "All live");
  return h(
    "section.card.stack",
    { id: "fixes" },
    h("div.row.spread", null, h("h2", null, "Recent fixes"), state),
    h("ul.list", null, inbox.corrections.map(fix)),
  );
}

export const inboxTab = {
  reload,
  enter() {
    inbox = slots = failure = null;
    reload();
  },
  async refresh() {
    if (!inbox || (!inbox.fitting && inbox.unclear.length)) return;
    const latest = await attempt(() => api("GET", "/inbox"));
    const changed =
      latest?.fitting !== inbox?.fitting || (!inbox?.unclear.length && latest?.unclear.length);
    if (latest && changed) reload();
  },
  draw() {
    if (!inbox) return notLoaded(failure, reload);
    const { unclear } = inbox;
    const item = unclear.find(({ id }) => id === chosenId);
    const rest = [synonymForm(), inbox.corrections.length > 0 && fixes()];
    if (!item) {
      const text = "Words that the bot couldn't understand collect here, the most frequent first.";
      return h("div.stack", null, emptyState("Nothing misunderstood", text), rest);
    }
    const lines = ({ text, times }) => [text, `said ${times > 1 ? count(times, "time") : "once"}`];
    return h(
      "div.panes.listed",
      null,
      h(
        "section.card.stack",
        null,
        h("h2", null, "Not understood"),
        picker(unclear, chosenId, choose, lines),
        stepKeys(unclear, chosenId, choose),
      ),
      h("div.stack", null, detail(item), rest),
    );
  },
};
