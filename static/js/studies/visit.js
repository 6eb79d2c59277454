// What this browser holds for a study: {pass, worker, submission, task, dialogue}.

import { remember } from "../dom.js";

export const key = document.querySelector("[data-study]").dataset.study;

export const visit = (value) => remember(`companion-study-${key}`, value, "localStorage");
