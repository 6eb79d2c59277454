// The Practice tab: a simulated user, and a tip on each turn. Nothing is stored or spent.

import { h } from "../dom.js";
import { card, describe, studentOption, talk } from "./card.js";
import { setDuty } from "./live.js";
import { api, attempt, emptyState, keyButton, open, redraw, tell } from "./shell.js";

const TIPS = [
  "Read the user's last message, then press the number of the reply that you would give.",
  "The bot's own choice is marked. If it is right, A approves it.",
  "“What it believes” shows how sure the bot is. It sometimes mishears this user on purpose. Where a bar is short or wrong, ask or confirm.",
  "G and B call the bot's choice good or bad. The user still gets that reply, so an example helps more.",
  "M shows more replies. In real requests, S leaves the turn to the bot and U undoes a slip.",
  "Carry on until the user has what they came for, and say goodbye when they do.",
];

let seed = 0;
let actions = [];
let state = null;
let busy = false;

async function play(taken) {
  if (busy) return;
  busy = true;
  const next = await attempt(() => api("POST", "/practice", { seed, actions: taken }));
  if (next) [state, actions] = [next, taken];
  busy = false;
  redraw(practice);
}

function start() {
  setDuty(false);
  seed = Math.floor(Math.random() * 2 ** 30);
  tell("You are now away, so that nobody waits for you. D puts you back on duty.");
  play([]);
}

function goOnDuty() {
  state = null;
  tell("");
  setDuty(true);
  open("live");
}

function teach(advice) {
  tell(`Practice. ${describe(state.request, advice)}`);
  play([...actions, advice.action ?? studentOption(state.request).action]);
}

export const practice = {
  draw() {
    if (!state) {
      const text =
        "Guide one dialogue with a simulated user. It takes a minute, trains nothing and spends no budget.";
      return emptyState(
        "Learn the console",
        text,
        keyButton("button.primary", "n", "Start", start),
      );
    }
    const done = keyButton("button", "o", "Go on duty", goOnDuty);
    if (state.request) {
      const tip = TIPS[Math.min(actions.length, TIPS.length - 1)];
      return card(state.request, { teach, top: h("p.notice.accent", null, tip), buttons: done });
    }
    const result = `The simulated user ${state.succeeded ? "got" : "did not get"} what they wanted`;
    return h(
      "section.card.stack",
      null,
      h("h2", null, result),
      talk(state, { whole: true }),
      h("div.row", null, keyButton("button", "n", "Another", start), done),
    );
  },
};
