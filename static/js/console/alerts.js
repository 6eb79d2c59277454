// Calling a teacher who is looking elsewhere: a sound, the tab's title, and a screen reader.

import { byId, remember } from "../dom.js";

const TITLE = document.title;
let audio = null;

const muted = () => remember("muted") === true;

function chime() {
  if (muted()) return;
  audio ??= new AudioContext();
  audio.resume();
  if (audio.state !== "running" && !navigator.userActivation?.hasBeenActive) return;
  const tone = new OscillatorNode(audio, { frequency: 660 });
  const volume = new GainNode(audio, { gain: 0.12 });
  volume.gain.exponentialRampToValueAtTime(0.001, audio.currentTime + 0.35);
  tone.connect(volume).connect(audio.destination);
  tone.start();
  tone.stop(audio.currentTime + 0.35);
}

export function alertTo(request) {
  document.title = request ? `● Help wanted · ${TITLE}` : TITLE;
  byId("announcer").textContent = request ? `Help wanted. The user said: ${request.text}` : "";
  byId("tabs").firstElementChild.classList.toggle("calling", Boolean(request));
  if (request) chime();
}

export function alertAway() {
  document.title = `Away · ${TITLE}`;
  chime();
}

byId("sound").setAttribute("aria-pressed", !muted());
byId("sound").onclick = () => {
  remember("muted", !muted());
  byId("sound").setAttribute("aria-pressed", !muted());
  chime();
};
