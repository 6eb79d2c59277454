// The service searches one stretch of the store at a time. This goes on until the page is full.

import { byId } from "../dom.js";

const ENOUGH = 25;
const rows = byId("found").querySelector("tbody");
const older = byId("older");

async function searchOn() {
  while (older.isConnected && rows.children.length < ENOUGH) {
    byId("searching").textContent = "Searching older dialogues…";
    const response = await fetch(older.href);
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    rows.append(...page.getElementById("found").querySelector("tbody").children);
    byId("found").hidden = !rows.children.length;
    const next = page.getElementById("older");
    if (next) older.href = next.getAttribute("href");
    else older.remove();
  }
  return rows.children.length ? "" : "No dialogue matches.";
}

if (older) {
  const stopped = () => "The search stopped early. Follow the link to go on.";
  byId("searching").textContent = await searchOn().catch(stopped);
}
