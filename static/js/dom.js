// Pages are built from elements and text nodes, never from markup, so users' text stays text.

import { keepWithHost, keptByHost } from "./host.js";

export const byId = (id) => document.getElementById(id);

export const percent = (share) => `${Math.round(100 * share)}%`;

export const count = (number, thing) =>
  `${number.toLocaleString("en")} ${thing}${number === 1 ? "" : "s"}`;

/** h("button.small", {onclick}, "Text"). Children that are false or null are left out. */
export function h(selector, attributes, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  for (const [name, value] of Object.entries(attributes ?? {})) {
    if (name.startsWith("on")) element[name] = value;
    else if (name === "style") Object.assign(element.style, value);
    else if (value !== false && value != null) element.setAttribute(name, value);
  }
  element.append(...children.flat(Infinity).filter((child) => child !== false && child != null));
  return element;
}

export function bubble(speaker, text) {
  const who = {
    user: h("span.unseen", null, "User: "),
    bot: h("span.unseen", null, "Assistant: "),
    person: h("small", null, "From a person "),
  }[speaker];
  return h(`p.bubble.${speaker === "person" ? "bot.person" : speaker}`, null, who, text);
}

/**
 * Read a value, or with two arguments write it. It is kept in the tab's history too, because a
 * browser may refuse all storage to a frame, and a reload must still find it.
 */
export function remember(key, value, storage = "sessionStorage") {
  const reading = value === undefined;
  if (!reading) history.replaceState({ ...history.state, [key]: value }, "");
  else if (history.state?.[key] !== undefined) return history.state[key];
  try {
    if (reading) return JSON.parse(window[storage].getItem(key));
    window[storage].setItem(key, JSON.stringify(value));
  } catch {
    if (reading) return keptByHost(key);
    keepWithHost(key, value, storage);
  }
  return null;
}
