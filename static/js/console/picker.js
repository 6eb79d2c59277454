// A list from which one item is chosen, by click or with J and K.

import { h } from "../dom.js";

/** `lines(item)` gives an item's title and a note. */
export function picker(items, chosenId, choose, lines) {
  const entry = (item) => {
    const [title, ...note] = lines(item);
    const attributes = {
      id: `item-${item.id}`,
      "aria-current": item.id === chosenId && "true",
      onclick: () => choose(item.id),
    };
    const label = [h("b", null, title), h("small", null, note)];
    return h("li", null, h("button.option.chosen", attributes, label));
  };
  return h("ul.picker", null, items.map(entry));
}

export function stepKeys(items, chosenId, choose) {
  const place = items.findIndex((item) => item.id === chosenId);
  const step = (by) => {
    const next = items[Math.max(0, place + by)];
    if (!next) return;
    choose(next.id);
    document.getElementById(`item-${next.id}`)?.scrollIntoView({ block: "nearest" });
  };
  return [
    h("button", { hidden: true, "data-key": "j", onclick: () => step(1) }),
    h("button", { hidden: true, "data-key": "k", onclick: () => step(-1) }),
  ];
}
