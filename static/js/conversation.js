// One conversation. The service holds the dialogue; the page keeps only its token and unsent words.
// Each new reply is also announced as a `companion:reply` event on the document.

import { Link, call } from "./api.js";
import { bubble, byId } from "./dom.js";

const SILENCE_MS = 8000;
const WHY = {
  turn_limit: "This chat has reached its length limit.",
  abandoned: "This chat was closed after a long pause.",
  our_fault: "Something went wrong on our side. Sorry.",
};

let host = null; // The page that the conversation is on: see `converse`.
let dialogue = null; // {id, token, unanswered: [{text, hypotheses}, …]}
let link = null;
let ready = false;
let lastTurn = 0;
let refusedAfter = null;
let watchdog = null;
const unansweredBubbles = [];

const save = () => host.save(dialogue);

function show(panel) {
  for (const id of ["composer", "rating", "thanks"]) byId(id).hidden = id !== panel;
  byId("end").hidden = panel !== "composer" || !dialogue;
  byId({ composer: "message", rating: "question", thanks: "again" }[panel]).focus();
  scrollToEnd();
}

function scrollToEnd() {
  byId("scroller").scrollTop = byId("scroller").scrollHeight;
}

function setState(text) {
  byId("state").textContent = text;
  scrollToEnd();
}

function complain(text) {
  byId("problem").textContent = text;
  byId("problem").hidden = !text;
}

function addUnanswered({ text }) {
  unansweredBubbles.push(byId("log").appendChild(bubble("user", text)));
  byId("examples").hidden = true;
  scrollToEnd();
}

/** Hand unanswered words back to the box, so that nothing typed is lost. */
function withdrawUnanswered() {
  byId("message").value ||= dialogue.unanswered.map(({ text }) => text).join(" ");
  dialogue.unanswered = [];
  for (const element of unansweredBubbles.splice(0)) element.remove();
  save();
  setState("");
}

function expectAnswerWithin(ms) {
  clearTimeout(watchdog);
  watchdog = setTimeout(() => link.reconnect(), ms);
}

/** Turns go one at a time. Sending one again is safe: its number gets the stored answer. */
function sendNext() {
  if (!dialogue.unanswered.length) return setState("");
  if (!ready) return;
  dialogue.sentAs = lastTurn + 1;
  save();
  const { text, hypotheses } = dialogue.unanswered[0];
  link.send({ type: "turn", turn: dialogue.sentAs, ...(hypotheses ? { hypotheses } : { text }) });
  setState("Thinking…");
  expectAnswerWithin(SILENCE_MS);
}

function showReply(frame) {
  if (frame.turn <= lastTurn) return;
  lastTurn = frame.turn;
  byId("examples").hidden = true;
  if (frame.turn === dialogue.sentAs && frame.text === dialogue.unanswered[0]?.text) {
    dialogue.unanswered.shift();
    dialogue.sentAs = null;
    save();
    unansweredBubbles.shift();
    document.dispatchEvent(new CustomEvent("companion:reply", { detail: frame }));
  } else {
    byId("log").insertBefore(bubble("user", frame.text ?? "…"), unansweredBubbles[0] ?? null);
  }
  const reply = bubble(frame.from_person ? "person" : "bot", frame.reply.text);
  byId("log").insertBefore(reply, unansweredBubbles[0] ?? null);
  for (const chip of document.querySelectorAll("[data-slot]")) {
    const words = frame.understood_in_words[chip.dataset.slot];
    chip.hidden = words === undefined;
    chip.querySelector("b").textContent = words ?? "";
  }
  byId("understood").hidden = !Object.keys(frame.understood).length;
  if (!ready) return;
  if (frame.ended) link.reconnect();
  else sendNext();
}

function finish({ ending, feedback }) {
  link.close();
  link = null;
  withdrawUnanswered();
  if (host.onEnded?.({ ending, feedback })) return;
  byId("why").textContent = WHY[ending] ?? "";
  byId("why").hidden = !WHY[ending];
  byId("back").textContent = "Skip";
  byId("back").onclick = startOver;
  byId("back").hidden = Boolean(host.mustRate);
  if (feedback === null) show("rating");
  else thank();
}

function onFrame(frame) {
  clearTimeout(watchdog);
  if (frame.type === "reply") {
    showReply(frame);
  } else if (frame.type === "ready") {
    ready = true;
    if (frame.ended) finish(frame);
    else sendNext();
  } else if (frame.type === "waiting") {
    setState(frame.taken_over ? "A colleague is writing to you…" : "Checking with a colleague…");
    expectAnswerWithin(1000 * frame.seconds + SILENCE_MS);
  } else if (frame.type === "error") {
    if (frame.error === "no_such_dialogue" && ready) return forget();
    if (frame.error === "out_of_order") {
      // Reconnecting brought nothing new, so the store has gone back to a backup.
      if (refusedAfter === lastTurn) return location.reload();
      refusedAfter = lastTurn;
    }
    if (["ended", "out_of_order", "our_fault"].includes(frame.error)) return link.reconnect();
    if (frame.status === 503) return expectAnswerWithin(2000);
    complain(frame.detail);
    withdrawUnanswered();
  }
}

/** The store no longer has this dialogue. The next message starts another. */
function forget() {
  link.close();
  withdrawUnanswered();
  dialogue = link = starting = null;
  ready = false;
  lastTurn = 0;
  save();
  byId("understood").hidden = true;
  show("composer");
  complain("Sorry, we no longer have this chat. Your next message starts a new one.");
}

function connect() {
  link = new Link(`/ws/dialogues/${dialogue.id}`, {
    hello() {
      ready = false;
      return { token: dialogue.token, after: lastTurn };
    },
    onFrame,
    onDown(forGood) {
      ready = false;
      if (forGood) startOver();
      else setState("Reconnecting…");
    },
  });
  byId("end").hidden = false;
}

export function startOver() {
  host.save(null);
  location.reload();
}

let starting = null;

/** Send a turn. Spoken words bring `hypotheses`, best first, and `text` is the best of them. */
export async function say(text, hypotheses) {
  const objection = host.objectTo?.(text);
  complain(objection ?? "");
  if (objection) return;
  if (!dialogue) {
    try {
      const opening = await (starting ??= host.start());
      dialogue ??= { ...opening, unanswered: [] };
      if (!link) connect();
    } catch (error) {
      starting = null;
      byId("message").value ||= text;
      return complain(error.message);
    }
  }
  dialogue.unanswered.push({ text, hypotheses });
  save();
  addUnanswered({ text });
  if (dialogue.unanswered.length === 1) sendNext();
}

async function rate(success) {
  complain("");
  try {
    await call("POST", `/api/dialogues/${dialogue.id}/feedback`, { success }, dialogue.token);
  } catch (error) {
    if (error.status === 404) return startOver();
    if (error.status !== 409) return complain(error.message);
  }
  clearTimeout(watchdog);
  link?.close();
  link = null;
  setState("");
  thank();
}

function thank() {
  host.onRated?.(dialogue);
  show("thanks");
}

byId("composer").onsubmit = (event) => {
  event.preventDefault();
  const text = byId("message").value.toWellFormed().trim();
  byId("message").value = "";
  if (text) say(text);
};
for (const example of byId("examples").children) {
  example.onclick = () => say(example.textContent).then(() => byId("message").focus());
}
byId("end").onclick = () => show("rating");
byId("back").onclick = () => show("composer");
byId("yes").onclick = () => rate(true);
byId("no").onclick = () => rate(false);
byId("again").onclick = startOver;
document.addEventListener("visibilitychange", () => document.hidden || link?.reconnect());
addEventListener("online", () => link?.reconnect());

/**
 * Begin, or resume what was `saved`. The page gives `start()`, which opens a dialogue, and
 * `save(dialogue)`. It may give `mustRate`, `onRated(dialogue)`, `objectTo(text)`, and
 * `onEnded({ending, feedback})`, which returns true if it has dealt with the ending itself.
 */
export function converse(page) {
  host = page;
  dialogue = page.saved;
  if (!dialogue) return;
  dialogue.unanswered.forEach(addUnanswered);
  connect();
}
