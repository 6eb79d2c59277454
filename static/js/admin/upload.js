// Says that a table is being read, and refuses one that is too large before it is sent.

import { byId } from "../dom.js";

const file = byId("table");
file.onchange = () => {
  const tooLarge = file.files[0]?.size > Number(byId("upload").dataset.largest);
  file.setCustomValidity(tooLarge ? "That is too large. Use `companion domain import` for it." : "");
};
byId("upload").onsubmit = () => {
  byId("reading").textContent = "Reading the table…";
};
