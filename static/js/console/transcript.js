// Checking a spoken turn's transcript, from which the word error rate is measured.

import { byId, h } from "../dom.js";
import { api, keyButton, redraw, tell } from "./shell.js";

let editing = null; // The id of the open text box.

/** `change(work)` runs a call to the service and then draws the dialogue again. */
export function transcriptTools(dialogue, { turn, text, spoken, said }, change) {
  if (!spoken) return null;
  const id = `said-${dialogue.id}-${turn}`;
  const save = (words, news) =>
    change(async () => {
      await api("PUT", `/dialogues/${dialogue.id}/turns/${turn}/transcript`, { said: words });
      editing = null;
      tell(news);
    });
  const edit = (which) => {
    editing = which;
    redraw();
    byId(which ? `${id}-words` : id).focus();
  };
  const button = (label, work) => keyButton("button.quiet.small", null, label, work, { id });
  if (editing === id) {
    const onsubmit = (event) => {
      event.preventDefault();
      save(event.target.elements.said.value, "The transcript is corrected.");
    };
    const box = { id: `${id}-words`, name: "said", value: said ?? text, maxlength: 1000 };
    return h(
      "form.row.transcript",
      { onsubmit },
      h("input", { ...box, "aria-label": `What was said on turn ${turn}`, autocomplete: "off" }),
      h("button.small", null, "Save"),
      button("Cancel", () => edit(null)),
    );
  }
  const tools =
    said === null
      ? [
          keyButton("button.quiet.small", null, "Heard right", () => save(text, "Noted.")),
          button("Fix transcript", () => edit(id)),
        ]
      : [
          h("span.hint", null, said === text ? "Heard right" : `Really said: “${said}”`),
          button("Undo", () => save(null, "Undone.")),
        ];
  return h(
    "div.row.transcript",
    { role: "group", "aria-label": `Transcript of turn ${turn}` },
    h("span.tag", null, "Spoken"),
    tools,
  );
}
