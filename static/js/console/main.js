import { inboxTab } from "./inbox.js";
import { live } from "./live.js";
import { practice } from "./practice.js";
import { review } from "./review.js";
import { open, tabs } from "./shell.js";
import { watch } from "./watch.js";

Object.assign(tabs, { live, review, watch, inbox: inboxTab, practice });
open("live");
