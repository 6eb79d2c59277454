// The Live tab, and the socket that brings requests whichever tab is open.

import { Link } from "../api.js";
import { byId, count, h, remember } from "../dom.js";
import { alertAway, alertTo } from "./alerts.js";
import { card, describe, talk } from "./card.js";
import * as shell from "./shell.js";

const { emptyState, keyButton, tell } = shell;
const SILENCE_MS = 7000; // The service pings every two seconds.

let status = null; // Null while there is no connection.
let request = null;
let sent = null; // The answer that the service has yet to accept.
let held = null; // The transcript of a dialogue that has been taken over.
let interrupted = null; // The tab to go back to.
let outage = null; // What the teacher was told of it.
let watchdog = null;

const wantsDuty = () => remember("on duty") !== false;

function send(frame) {
  const gone = status !== null && link.send(frame);
  if (!gone) tell("Not connected, so that wasn't sent.", true);
  return gone;
}

export function setDuty(onDuty) {
  remember("on duty", onDuty);
  if (status) send({ type: "duty", on_duty: onDuty });
  alertTo(request);
}

export function takeOver(dialogue, once) {
  interrupted = null;
  if (send({ type: "take_over", dialogue, once })) shell.open("live");
}

function answer(frame, news) {
  if (!sent && send({ ...frame, request: request.id })) sent = news;
}

function teach(advice) {
  const type = advice.action === undefined ? "critique" : "example";
  answer({ type, ...advice }, describe(request, advice));
}

function setRequest(next) {
  const before = request;
  request = next;
  sent = null;
  alertTo(request);
  if (request && shell.openTab() !== "live" && !shell.isTyping()) {
    interrupted = shell.openTab();
    shell.guardAgainstSlips();
    shell.open("live");
  } else if (!request && before && interrupted && shell.openTab() === "live") {
    shell.open(interrupted);
    interrupted = null;
  }
  shell.redraw(live);
  tick();
}

function showStatus() {
  const onDuty = status?.on_duty;
  byId("duty").disabled = !status;
  byId("duty").classList.toggle("on", Boolean(onDuty));
  byId("duty").firstElementChild.textContent = status
    ? onDuty
      ? "On duty"
      : "Away"
    : "Connecting…";
  if (status) {
    const [used, budget] = [status.budget_used, status.budget].map((n) => n.toLocaleString("en"));
    byId("budget").textContent = `Budget: ${used} of ${budget} used`;
  }
}

const handlers = {
  status(frame) {
    const before = status;
    status = frame;
    if (!before) shell.retract(outage);
    if (!before && remember("holding") && !frame.holding) {
      tell("While you were disconnected, the dialogue that you had went back to the bot.", true);
    }
    if (before?.seat !== frame.seat) remember("seat", frame.seat);
    if (before?.holding !== frame.holding) remember("holding", frame.holding);
    showStatus();
    if (before?.holding !== frame.holding) {
      held = null;
      live.refresh();
    }
    if (!request || before?.holding !== frame.holding) shell.redraw(live);
  },
  request(frame) {
    setRequest({ ...frame, due: performance.now() + 1000 * frame.seconds_left });
  },
  accepted({ lesson }) {
    if (lesson === null) tell(sent);
    else shell.taught(sent, `/lessons/${lesson}`);
    if (byId("own-words")) byId("own-words").value = "";
    setRequest(null);
    live.refresh();
  },
  closed({ reason, detail }) {
    if (reason !== "released") tell(detail, true);
    shell.guardAgainstSlips();
    setRequest(null);
  },
  set_away({ detail }) {
    remember("on duty", false);
    tell(detail, true);
    alertAway();
  },
  error({ error, detail }) {
    sent = null;
    if (error === "store_unavailable") outage = detail;
    tell(detail, true);
  },
};

const link = new Link("/ws/teach", {
  hello: () => ({ on_duty: wantsDuty(), seat: remember("seat") }),
  onFrame(frame) {
    clearTimeout(watchdog);
    watchdog = setTimeout(() => {
      lose();
      link.reconnect();
    }, SILENCE_MS);
    handlers[frame.type]?.(frame);
  },
  onDown(forGood) {
    clearTimeout(watchdog);
    lose();
    // If the login has ended, this call goes on to the sign-in page.
    if (forGood) shell.attempt(() => shell.api("GET", "/dialogues"));
  },
});

function lose() {
  status = null;
  showStatus();
  setRequest(null);
}

function tick() {
  const clock = byId("countdown");
  if (!clock || !request) return;
  const left = Math.max(0, request.due - performance.now()) / 1000;
  const what =
    request.kind === "critique" ? "Nobody is waiting. Closes in" : "The user is waiting:";
  clock.textContent = `${what} ${Math.ceil(left)} s`;
  clock.classList.toggle("short", left < 5);
  clock.nextElementSibling.firstElementChild.style.width = `${(100 * left) / request.seconds_left}%`;
}

const handBack = () => keyButton("button", "h", "Hand back", () => send({ type: "hand_back" }));

function ownWords() {
  const onsubmit = (event) => {
    event.preventDefault();
    const text = byId("own-words").value.trim();
    if (text) answer({ type: "write", text }, `You wrote: “${text}”`);
  };
  const box = h("input", {
    id: "own-words",
    "data-key": "f",
    "aria-label": "Write your own reply",
    placeholder: "Or press F and write your own. It is marked as a person's.",
    maxlength: byId("view").dataset.longestText,
    autocomplete: "off",
  });
  return h("form.composer", { onsubmit }, box, h("button.primary", null, "Send"));
}

function drawRequest() {
  queueMicrotask(tick);
  const takeover = status?.holding === request.dialogue;
  const skip = () => answer({ type: "pass" }, "Left to the bot.");
  return card(request, {
    teach,
    critiqueOnly: request.kind === "critique",
    top: [h("b.countdown", { id: "countdown", role: "timer" }), h("div.bar", null, h("div"))],
    bottom: takeover && ownWords(),
    buttons: [
      keyButton("button", "s", "Skip", skip),
      takeover
        ? handBack()
        : keyButton("button", "t", "Take over", () => takeOver(request.dialogue)),
    ],
  });
}

function drawIdle() {
  const go = (label, tab) => keyButton("button", null, label, () => shell.open(tab));
  if (!status) return emptyState("Connecting…", "Meanwhile nobody waits for you.");
  if (status.holding) {
    return h(
      "section.card.stack",
      null,
      h("div.row.spread", null, h("h2", null, "You have this dialogue"), handBack()),
      held && talk(held, { whole: true }),
      h("p.hint", null, "Waiting for the user. Their next message comes to you."),
    );
  }
  if (!status.on_duty) {
    const start = keyButton("button.primary", null, "Go on duty", () => setDuty(true));
    return emptyState("You are away", "No requests come to you, and nobody waits for you.", start);
  }
  if (status.budget_used >= status.budget) {
    const text =
      "The bot has stopped asking. You can still watch, take over and fix misunderstandings.";
    return emptyState("The budget is spent", text, go("Watch dialogues", "watch"));
  }
  const others = status.teachers_on_duty - 1;
  return emptyState(
    "All quiet",
    "When the bot is unsure or foresees failure, its request appears here with a sound." +
      (others > 0 ? ` With you on duty: ${count(others, "other teacher")}.` : ""),
    go("Review past requests", "review"),
    go("Practise", "practice"),
  );
}

export const live = {
  draw: () => (request ? drawRequest() : drawIdle()),
  async refresh() {
    if (!status?.holding) return;
    const latest = await shell.attempt(() => shell.api("GET", `/dialogues/${status.holding}`));
    if (!latest || latest.transcript.length === held?.transcript.length) return;
    held = latest;
    if (!request) shell.redraw(live);
  },
};

byId("duty").onclick = () => setDuty(!status.on_duty);
setInterval(tick, 100);
