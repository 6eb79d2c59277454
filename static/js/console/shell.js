// What all of the console's tabs share: the view, the keys, the news line and undo.

import { staffCall } from "../api.js";
import { byId, h } from "../dom.js";

const GUARD_MS = 500;

export const api = (method, path, body) => staffCall(method, `/api/teach${path}`, body);

let current = null;
let guardedUntil = 0;
const undoable = [];
export const tabs = {};

/** A tab has `draw()`, and may have `enter()`, and `refresh()` to be called each second. */
export function open(name) {
  if (current === tabs.practice) tell("");
  current = tabs[name];
  for (const button of byId("tabs").children) {
    if (button.dataset.tab === name) button.setAttribute("aria-current", "page");
    else button.removeAttribute("aria-current");
  }
  showUndo();
  current.enter?.();
  redraw(current);
}

export const openTab = () => Object.keys(tabs).find((name) => tabs[name] === current);

/** Draw a tab again if it is open, keeping the focus and what has been typed. */
export function redraw(tab = current) {
  if (tab !== current) return;
  const view = byId("view");
  const focused = view.contains(document.activeElement) ? document.activeElement : null;
  const typed = [...view.querySelectorAll("input[id]")].map((box) => [box.id, box.value]);
  const scrolled = [...view.querySelectorAll(".picker")].map((list) => list.scrollTop);
  view.replaceChildren(tab.draw());
  for (const [id, value] of typed) if (byId(id)) byId(id).value = value;
  for (const talk of view.querySelectorAll(".talk")) talk.scrollTop = talk.scrollHeight;
  view.querySelectorAll(".picker").forEach((list, place) => (list.scrollTop = scrolled[place]));
  if (focused) ((focused.id && byId(focused.id)) || view).focus({ preventScroll: true });
}

export const isTyping = () => document.activeElement?.matches("input, select, textarea");

/** A key or click meant for what was on screen a moment ago must not answer what replaced it. */
export function guardAgainstSlips() {
  guardedUntil = performance.now() + GUARD_MS;
}

export function tell(text, bad = false) {
  byId("news-text").textContent = text;
  byId("news").classList.toggle("bad", bad);
}

/** Take back news that no longer holds, unless something newer has replaced it. */
export function retract(text) {
  if (byId("news-text").textContent === text) tell("");
}

/** Run a call to the service, and put any refusal on the news line. */
export async function attempt(work) {
  try {
    return await work();
  } catch (error) {
    if (error.status === undefined) throw error;
    tell(error.message, true);
  }
}

/** Report something taught. Deleting `path` takes it back. */
export function taught(text, path) {
  tell(text);
  undoable.push({ text, path });
  byId("undo").firstChild.textContent = "Undo ";
  showUndo();
}

function showUndo() {
  byId("undo").title = undoable.at(-1)?.text ?? "";
  // In practice, U would take back a real answer.
  byId("undo").hidden = !undoable.length || openTab() === "practice";
}

async function undo() {
  const { text, path } = undoable.pop();
  showUndo();
  try {
    await api("DELETE", path);
    tell(`Undone, and no longer used in training. ${text}`);
    byId("undo").firstChild.textContent = "Undo the one before ";
    current.reload?.();
  } catch (error) {
    if (error.status !== 404) taught(text, path);
    tell(error.message, true);
  }
}

export function keyButton(selector, key, label, onclick, attributes = {}) {
  const hint = key && [" ", h("kbd", { "aria-hidden": "true" }, key.slice(0, 3).toUpperCase())];
  const shortcut = { "data-key": key, "aria-keyshortcuts": key };
  return h(selector, { type: "button", onclick, ...shortcut, ...attributes }, label, hint);
}

export const emptyState = (title, text, ...buttons) =>
  h("div.card.empty", null, h("h2", null, title), h("p", null, text), h("div.row", null, buttons));

/** What a tab shows until it has loaded. */
export const notLoaded = (error, retry) =>
  error
    ? emptyState("That didn't load", error.message, keyButton("button", null, "Try again", retry))
    : emptyState("Loading…", "");

function onKey(event) {
  if (event.key === "Escape" && isTyping()) return byId("view").focus();
  if (event.ctrlKey || event.metaKey || event.altKey || event.repeat) return;
  if (isTyping() || byId("help").open) return;
  const key = event.key.toLowerCase();
  const target = [...document.querySelectorAll("[data-key]")].find(
    (element) => element.dataset.key === key && !element.disabled,
  );
  if (!target || (target.hidden && !byId("view").contains(target))) return;
  event.preventDefault();
  if (target.matches("input, select")) target.focus();
  else target.click();
}

addEventListener("keydown", onKey);
byId("view").addEventListener(
  "click",
  (event) => performance.now() < guardedUntil && event.stopPropagation(),
  { capture: true },
);
byId("undo").onclick = undo;
byId("show-help").onclick = () => byId("help").showModal();
for (const button of byId("tabs").children) button.onclick = () => open(button.dataset.tab);
setInterval(() => document.hidden || current?.refresh?.(), 1000);
