// The chat page.

import { call, root } from "./api.js";
import { converse } from "./conversation.js";
import { byId, remember } from "./dom.js";

const DIALOGUE = `companion-chat${root}`;
const PARTICIPANT = `companion-participant${root}`;

/** A random secret that keeps this browser on one arm. */
function participant() {
  const bytes = crypto.getRandomValues(new Uint8Array(16));
  const fresh = Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("");
  const secret = remember(PARTICIPANT, undefined, "localStorage") ?? fresh;
  remember(PARTICIPANT, secret, "localStorage");
  return secret;
}

converse({
  saved: remember(DIALOGUE),
  save: (dialogue) => remember(DIALOGUE, dialogue),
  start: () => call("POST", "/api/dialogues", { participant: participant() }),
  onRated({ participant_id: id }) {
    byId("receipt").textContent = `To have your chats deleted, quote ${id} to whoever runs this.`;
    byId("receipt").hidden = false;
  },
});

// Browsers ignore `autofocus` in another site's frame.
if (parent !== window) {
  const toMessage = () => document.activeElement === document.body && byId("message").focus();
  addEventListener("focus", toMessage);
  toMessage();
}
