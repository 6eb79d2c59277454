import { byId } from "../dom.js";
import { showCard } from "./card.js";

showCard(byId("task"), JSON.parse(byId("task").dataset.card));
