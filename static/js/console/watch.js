// The Watch tab: look in on dialogues, correct or judge them, step in or take over.

import { count, h, percent } from "../dom.js";
import { card, talk } from "./card.js";
import { takeOver } from "./live.js";
import { picker, stepKeys } from "./picker.js";
import { teachLater } from "./review.js";
import { api, attempt, emptyState, keyButton, notLoaded, redraw, tell } from "./shell.js";
import { transcriptTools } from "./transcript.js";

const ENDINGS = {
  goodbye: "ended with a goodbye",
  turn_limit: "hit the turn limit",
  user_left: "was ended by the user",
  abandoned: "was abandoned",
  our_fault: "ended by our fault",
};

let lists = null;
let failure = null;
let chosenId = null;
let dialogue = null;
let correcting = null; // A past turn for which a better reply is being chosen.
let drawn = "";

async function reload() {
  try {
    lists = await api("GET", "/dialogues");
    chosenId ??= (lists.live[0] ?? lists.finished[0])?.id;
    const latest = chosenId && (await api("GET", `/dialogues/${chosenId}`));
    if (latest?.id === chosenId) dialogue = latest;
  } catch (error) {
    if (error.status === 404) chosenId = dialogue = null;
    [lists, failure] = [null, error];
  }
  // Drawing only on a change leaves the teacher's scrolling and selection alone.
  const now = JSON.stringify([lists, dialogue]);
  if (now !== drawn && !correcting) redraw(watch);
  drawn = now;
}

function choose(id) {
  [chosenId, dialogue, drawn] = [id, null, ""];
  redraw(watch);
  reload();
}

const turnView = (turn) => api("GET", `/dialogues/${dialogue.id}/turns/${turn}`);

async function change(work) {
  await attempt(work);
  [correcting, drawn] = [null, ""];
  await reload();
}

function turnTools({ turn, chooser, lesson }) {
  if (chooser === "person") return null;
  if (lesson) {
    const what = lesson.example === null ? `Judged ${lesson.critique ? "good" : "bad"}` : "Taught";
    const undo = () =>
      change(() => api("DELETE", `/lessons/${lesson.id}`).then(() => tell("Undone.")));
    const button = keyButton("button.quiet.small", null, "Undo", undo, { id: `undo-${turn}` });
    return h("div.row", null, h("span.tag.accent", null, what), button);
  }
  const tool = (key, label, work) =>
    keyButton("button.small", turn === dialogue.transcript.length ? key : null, label, work, {
      id: `${key}-${turn}`,
    });
  const judge = (good) => () =>
    change(async () => teachLater(await turnView(turn), { good }, "watch"));
  const correct = async () => {
    correcting = await attempt(() => turnView(turn));
    redraw(watch);
  };
  return h(
    "div.row",
    { role: "group", "aria-label": `Teach turn ${turn}` },
    tool("g", "Good", judge(true)),
    tool("b", "Bad", judge(false)),
    tool("e", "Better reply", correct),
  );
}

function verdictButtons() {
  const rule = (key, label, success) => {
    const given = dialogue.verdict === success;
    const news = given ? "Your verdict is withdrawn." : `You ruled that it ${label.toLowerCase()}.`;
    const body = { success: given ? null : success };
    const send = () =>
      change(() => api("PUT", `/dialogues/${dialogue.id}/verdict`, body).then(() => tell(news)));
    return keyButton("button", key, label, send, { id: key, "aria-pressed": String(given) });
  };
  return [rule("y", "Succeeded", true), rule("n", "Failed", false)];
}

const rating = ({ rating: yes }) =>
  yes === null ? "not rated" : `user said ${yes ? "yes" : "no"}`;

function detail() {
  if (!dialogue) return notLoaded();
  const over = dialogue.ending !== null;
  const buttons = over
    ? verdictButtons()
    : [
        keyButton("button", "s", "Step in once", () => takeOver(dialogue.id, true), { id: "step" }),
        keyButton("button", "t", "Take over", () => takeOver(dialogue.id, false), { id: "take" }),
      ];
  return h(
    "section.card.stack",
    { id: "watched", "aria-label": "The chosen dialogue" },
    h(
      "div.row.spread",
      null,
      h("h2", null, over ? "Did it succeed?" : "Going on now"),
      h("div.row", null, buttons),
    ),
    over &&
      h(
        "p.hint",
        null,
        `It ${ENDINGS[dialogue.ending]}; ${rating(dialogue)}. Your verdict outranks the user's.`,
      ),
    talk(dialogue, {
      heard: (turn) => transcriptTools(dialogue, turn, change),
      after: turnTools,
      whole: true,
    }),
  );
}

function lines(item) {
  const facts = item.ending
    ? [rating(item), item.verdict !== null && `ruled a ${item.verdict ? "success" : "failure"}`]
    : [`${percent(item.forecast)} chance of success`, item.held_by && `with ${item.held_by}`];
  const at = new Date(1000 * item.active_at).toLocaleTimeString([], { timeStyle: "short" });
  const all = [at, count(item.turns, "turn"), ...facts, item.simulated && "simulated"];
  return [item.text, all.filter(Boolean).join(" · ")];
}

export const watch = {
  reload,
  refresh: reload,
  enter() {
    [correcting, failure, drawn] = [null, null, ""];
    reload();
  },
  draw() {
    if (correcting) {
      return card(correcting, {
        teach: (advice) => change(() => teachLater(correcting, advice, "watch")),
        top: h(
          "p",
          null,
          h("b", null, "This turn is over."),
          " Your example trains the bot for next time.",
        ),
        buttons: keyButton("button", "escape", "Back", () => change(() => {})),
      });
    }
    if (!lists) return notLoaded(failure, reload);
    const all = [...lists.live, ...lists.finished];
    if (!all.length) return emptyState("No dialogues yet", "They appear here as people chat.");
    const list = (title, items) => [
      h("h2", null, title),
      items.length ? picker(items, chosenId, choose, lines) : h("p.hint", null, "None."),
    ];
    return h(
      "div.panes.listed",
      null,
      h(
        "section.card.stack",
        { "aria-label": "Dialogues" },
        list("Open", lists.live),
        list("Finished", lists.finished),
        stepKeys(all, chosenId, choose),
      ),
      detail(),
    );
  },
};
