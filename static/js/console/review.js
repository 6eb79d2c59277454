// The Review tab: requests that nobody answered, to teach at leisure.

import { count, h } from "../dom.js";
import { card, describe } from "./card.js";
import { api, attempt, emptyState, keyButton, notLoaded, redraw, taught } from "./shell.js";

const MOST_SKIPPED = 200;

let queue = null;
let failure = null;
let shownAt = 0;
let busy = false;
const skipped = [];

async function reload() {
  const skips = skipped.slice(-MOST_SKIPPED).map((key) => ["skip", key]);
  try {
    queue = await api("GET", `/review?${new URLSearchParams(skips)}`);
  } catch (error) {
    [queue, failure] = [null, error];
  }
  shownAt = performance.now();
  redraw(review);
}

/** Send an example or a critique for a turn that is already over. */
export async function teachLater(view, advice, source, seconds) {
  const { dialogue, turn } = view;
  const { lesson } = await api("POST", "/lessons", { dialogue, turn, source, seconds, ...advice });
  taught(describe(view, advice), `/lessons/${lesson}`);
}

async function moveOn(work) {
  if (busy) return;
  busy = true;
  await attempt(work);
  await reload();
  busy = false;
}

export const review = {
  reload,
  enter() {
    queue = failure = null;
    reload();
  },
  refresh() {
    if (queue?.request === null) reload();
  },
  draw() {
    if (!queue) return notLoaded(failure, reload);
    const view = queue.request;
    if (queue.budget_spent) {
      return emptyState("The budget is spent", "An admin can add to it. The requests will keep.");
    }
    if (!view) {
      const text = "Requests that nobody answered in time collect here, the most useful first.";
      return emptyState("Nothing to review", text);
    }
    const seconds = () => (performance.now() - shownAt) / 1000;
    const skip = () => moveOn(() => skipped.push(`${view.dialogue}:${view.turn}`));
    const alike = view.alike > 1 ? ` This one stands for ${view.alike} that are alike.` : "";
    return card(view, {
      teach: (advice) => moveOn(() => teachLater(view, advice, "review", seconds())),
      top: h("p", null, h("b", null, `${count(queue.waiting, "request")} to review.`), alike),
      buttons: keyButton("button", "s", "Skip", skip),
    });
  },
};
