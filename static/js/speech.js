// Speaking to the chat, and hearing its replies. Whatever goes wrong here, typing still works.

import { call, root } from "./api.js";
import { say } from "./conversation.js";
import { byId, remember } from "./dom.js";

const Recognition = window.SpeechRecognition ?? window.webkitSpeechRecognition;
const ALTERNATIVES = 10;
const FIRST_OF_SEVERAL = 0.8;
const LOOK_MS = 100;
const PAUSE_MS = 1300; // This much quiet after speech ends the turn.
const PATIENCE_MS = 8000; // For speech to begin.
const LOUD = 0.015;
const WHERE = {
  browser: "Your browser turns speech into text, and may send the audio to its maker to do so.",
  server: "Speech is turned into text on this site's own server.",
};
const DENIED = "The microphone is blocked. Allow it in your browser's settings for this site.";
const NO_MICROPHONE = "No microphone was found, or another program is using it.";
const NOTHING = "No speech was heard. Try again, nearer the microphone.";
const FAULTS = {
  "not-allowed": DENIED,
  NotAllowedError: DENIED,
  SecurityError: DENIED,
  "audio-capture": NO_MICROPHONE,
  NotFoundError: NO_MICROPHONE,
  NotReadableError: NO_MICROPHONE,
  "no-speech": NOTHING,
  "service-not-allowed": "This browser's speech recognition is switched off.",
  network: "This browser can't reach its speech recognition service.",
};

let setup = null; // What GET /api/speech says.
let stop = null; // Ends the listening that is going on.
let busy = false;

function show(state) {
  byId("microphone").setAttribute("aria-pressed", String(state === "Listening…"));
  byId("speech-state").textContent = state;
}

function complain(text) {
  byId("problem").textContent = text && `${text} You can still type.`;
  byId("problem").hidden = !text;
}

/** Browsers may give no confidence, 0 for unknown, or 1 for everything. Then rank decides. */
function scored(result) {
  const entries = [...result].filter(({ transcript }) => transcript.trim());
  const tells = ({ confidence }) => confidence > 0 && confidence < 1;
  const guess = entries.length > 1 ? FIRST_OF_SEVERAL : 1;
  const first = entries.slice(0, 1).find(tells)?.confidence ?? guess;
  const byRank = (rank) => (rank ? Math.min(first, 1 - first) * 0.5 ** rank : first);
  return entries.map(({ transcript, confidence }, rank) => ({
    text: transcript.toWellFormed().trim().slice(0, byId("message").maxLength),
    score: entries.every(tells) ? confidence : byRank(rank),
  }));
}

function hearInBrowser() {
  if (!Recognition) throw new Error("This browser has no speech recognition.");
  return new Promise((resolve, reject) => {
    const recognition = new Recognition();
    Object.assign(recognition, { lang: setup.language, maxAlternatives: ALTERNATIVES });
    // A promise settles once, so a result that Android repeats is sent once.
    recognition.onresult = ({ results }) => resolve(scored(results[results.length - 1]));
    recognition.onerror = ({ error }) =>
      reject(new Error(FAULTS[error] ?? "Speech recognition failed."));
    recognition.onend = () => resolve([]);
    stop = () => recognition.stop();
    recognition.start();
    show("Listening…");
  });
}

/** Records until the speaker pauses, presses the button again or runs out of time. */
async function record() {
  if (!navigator.mediaDevices) throw new Error("The microphone needs a page served over HTTPS.");
  const stream = await navigator.mediaDevices.getUserMedia({ audio: true });
  const audio = new AudioContext();
  let watching;
  try {
    const recorder = new MediaRecorder(stream, { audioBitsPerSecond: 48000 });
    const meter = audio.createAnalyser();
    const samples = new Float32Array(meter.fftSize);
    audio.createMediaStreamSource(stream).connect(meter);
    const began = performance.now();
    let quietUntil = began + PATIENCE_MS;
    return await new Promise((resolve, reject) => {
      recorder.ondataavailable = ({ data }) => resolve(data);
      stop = () => recorder.stop();
      watching = setInterval(() => {
        const now = performance.now();
        meter.getFloatTimeDomainData(samples);
        if (Math.hypot(...samples) / Math.sqrt(samples.length) > LOUD) quietUntil = now + PAUSE_MS;
        if (now - began > 1000 * setup.longest_seconds) {
          reject(new Error(`That was too long: the limit is ${setup.longest_seconds} seconds.`));
        } else if (now > quietUntil) recorder.stop();
      }, LOOK_MS);
      recorder.start();
      show("Listening…");
    });
  } finally {
    clearInterval(watching);
    for (const track of stream.getTracks()) track.stop();
    audio.close();
  }
}

async function hearOnServer() {
  if (setup.problem) setup = await call("GET", "/api/speech");
  if (setup.problem) throw new Error(setup.problem);
  const clip = await record();
  stop = null;
  show("Working out what you said…");
  const response = await fetch(`${root}/api/speech`, { method: "POST", body: clip }).catch(() => {});
  const answer = await response?.json().catch(() => {});
  if (!response?.ok) throw new Error(answer?.detail ?? "Can't reach the service.");
  return answer.hypotheses;
}

function setAloud(on) {
  byId("aloud").checked = on;
  remember("companion-aloud", on);
  if (!on) window.speechSynthesis?.cancel();
}

async function listen() {
  if (busy) return stop?.();
  busy = true;
  complain("");
  window.speechSynthesis?.cancel();
  try {
    const hypotheses = await (setup.recogniser === "server" ? hearOnServer() : hearInBrowser());
    if (!hypotheses.length) throw new Error(NOTHING);
    hypotheses.sort((a, b) => b.score - a.score);
    // Someone who speaks is answered aloud, unless they have said otherwise.
    if (remember("companion-aloud") === null) setAloud(true);
    await say(hypotheses[0].text, hypotheses);
  } catch (error) {
    complain(FAULTS[error.name] ?? error.message);
  } finally {
    [busy, stop] = [false, null];
    show("");
  }
}

document.addEventListener("companion:reply", ({ detail }) => {
  if (!byId("aloud").checked || !window.speechSynthesis) return;
  const utterance = new SpeechSynthesisUtterance(detail.spoken);
  utterance.lang = setup?.language ?? "";
  speechSynthesis.speak(utterance);
});

setup = await call("GET", "/api/speech").catch(() => null);
if (setup && setup.recogniser !== "off") {
  byId("speech-where").textContent = `${WHERE[setup.recogniser]} We keep no audio.`;
  byId("microphone").onclick = listen;
  byId("microphone").hidden = byId("speech").hidden = false;
  byId("aloud").parentElement.hidden = !window.speechSynthesis;
  byId("aloud").checked = remember("companion-aloud") === true;
  byId("aloud").onchange = () => setAloud(byId("aloud").checked);
}
