// The worker's path. The service says which step they are at, so a reload always resumes it.

import { call } from "../api.js";
import { converse, startOver } from "../conversation.js";
import { byId, h } from "../dom.js";
import { showCard } from "./card.js";
import { visit } from "./visit.js";

const RETRY_MS = 2000;
const SHORTEST_PASTE = 40;

const post = (path, body) => call("POST", `/api/study/${path}`, body, visit()?.pass);

function open(step) {
  for (const section of document.querySelectorAll("[id$='-step']")) {
    section.hidden = section.id !== `${step}-step`;
  }
  byId("forms").hidden = step === "task";
  (step === "task" ? byId("message") : byId(`${step}-step`).querySelector("h1")).focus();
}

function showMessage(title, text) {
  byId("message-title").textContent = title;
  byId("message-text").textContent = text;
  open("message");
}

const plain = (text) => text.toLowerCase().replace(/[^\p{L}\p{N}]+/gu, "");

function showTask({ task, tasks }) {
  const card = byId("task");
  byId("progress").textContent = `Task ${task.number} of ${tasks}`;
  showCard(card, task.card);
  const printed = plain(card.textContent);
  if (card.dataset.phone) {
    const how = `Or phone ${card.dataset.phone} and give the code ${task.code}, then reload this page.`;
    card.append(h("p.hint", null, how));
  }
  open("task");
  converse({
    saved: visit().task === task.id ? visit().dialogue : null,
    save: (dialogue) => visit({ ...visit(), task: task.id, dialogue }),
    start: () => post("dialogues", { task: task.id }),
    mustRate: true,
    objectTo: (text) =>
      text.length >= SHORTEST_PASTE && printed.includes(plain(text))
        ? "Please ask in your own words, rather than the card's."
        : null,
    onEnded({ ending, feedback }) {
      const beginAgain = ending === "abandoned" && feedback === null;
      if (beginAgain) startOver();
      return beginAgain;
    },
  });
}

function showQuestions({ questions }) {
  const field = (question, place) =>
    h(
      "div.field",
      null,
      h("label", { for: `answer-${place}` }, question),
      h("textarea", { id: `answer-${place}`, rows: 3, maxlength: 1000 }),
    );
  byId("questions").replaceChildren(...questions.map(field));
  open("questions");
}

function showCode({ step, code, return_address: address }) {
  byId("code-title").textContent =
    step === "finished" ? "All done. Thank you!" : "That's fine. Thank you for looking";
  byId("code").value = code;
  byId("return").href = address;
  byId("return").hidden = !address;
  byId("reconsider").hidden = step === "finished";
  open("code");
}

function show(state) {
  if (state.step === "consent") open("consent");
  else if (state.step === "task") showTask(state);
  else if (state.step === "questions") showQuestions(state);
  else if (state.code) showCode(state);
  else showMessage(`This study is ${state.step}`, state.detail);
}

let busy = false;

/** Every call can be repeated safely, so one that got no answer is tried again until it does. */
async function advance(path, body) {
  if (busy) return;
  busy = true;
  try {
    show(await post(path, body));
    byId("trouble").hidden = true;
  } catch (error) {
    if (error.status === undefined) throw error;
    const passing = error.status === 0 || error.status >= 500;
    if (passing) setTimeout(() => advance(path, body), RETRY_MS);
    if (error.status === 401) {
      showMessage(
        "Please use your link",
        "Open the study from the page that sent you. Your work so far is saved.",
      );
    } else {
      byId("trouble").textContent = passing
        ? "We can't reach the study. Still trying…"
        : error.message;
      byId("trouble").hidden = false;
    }
  } finally {
    busy = false;
  }
}

byId("agree").onclick = () => advance("consent", { given: true });
byId("reconsider").onclick = () => open("consent");
byId("decline").onclick = () => advance("consent", { given: false });
byId("questions-step").onsubmit = (event) => {
  event.preventDefault();
  const boxes = byId("questions").querySelectorAll("textarea");
  advance("answers", { answers: [...boxes].map((box) => box.value.toWellFormed()) });
};
advance("step");
