// A task card.

import { h } from "../dom.js";

export function showCard(element, { heading, background, wishes, questions }) {
  const wish = ({ label, words, fallback }) => [
    h("dt", null, label),
    h("dd", null, h("b", null, words), fallback && `. ${fallback}`),
  ];
  element.replaceChildren(
    h("h2", null, heading),
    h("p.hint", null, background),
    h("dl", null, wishes.map(wish)),
    h("p", null, questions),
  );
}
