// Pages are built from elements and text nodes, never from markup, so users' text stays text.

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

/** Remembered for this tab. A browser that refuses storage just forgets on reload. */
export function remember(key, value) {
  try {
    if (value === undefined) return JSON.parse(sessionStorage.getItem(key));
    sessionStorage.setItem(key, JSON.stringify(value));
  } catch {}
  return null;
}
