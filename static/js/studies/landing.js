// Exchanges a study's link for a pass, then goes on to the work at an address with no ids in it.

import { call, root } from "../api.js";
import { byId } from "../dom.js";
import { key, visit } from "./visit.js";

const { fault, workerParameter, submissionParameter } = byId("heading").dataset;

const isFor = (held, worker, submission) =>
  held?.worker === worker && held.submission === submission;

function goOn() {
  // Not a navigation, which would drop the history entry: all that a frame may get to keep.
  history.replaceState(history.state, "", `${root}/study/${key}/work`);
  location.reload();
}

async function arrive() {
  byId("retry").hidden = true;
  try {
    const arrival = await call("POST", `/api/studies/${key}/arrivals`, { query: location.search });
    const held = visit();
    visit({ ...(isFor(held, arrival.worker, arrival.submission) ? held : {}), ...arrival });
    goOn();
  } catch (error) {
    byId("heading").textContent = "We couldn't open the study";
    byId("detail").textContent = error.message;
    byId("retry").hidden = false;
  }
}

byId("retry").onclick = arrive;
const link = new URLSearchParams(location.search);
if (!fault) {
  arrive();
} else if (fault === "expired_token") {
  // A signed link lasts two minutes, but the pass that it once bought still stands.
  const held = visit();
  if (isFor(held, link.get(workerParameter), link.get(submissionParameter) ?? "")) {
    visit(held);
    goOn();
  }
}
