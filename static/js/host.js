// Where a browser refuses storage to the embedded chat, the site around it keeps its values.
// embed.js hands them over in the frame's name, which can be read at once.

import { root } from "./api.js";

const PREFIX = "companion:";

// Only the chat page, which only the listed sites may frame. Any site may frame a study.
const isEmbedded = parent !== window && location.pathname === `${root}/` && name.startsWith(PREFIX);
const host = isEmbedded ? JSON.parse(name.slice(PREFIX.length)) : null;

export const keptByHost = (key) => host?.values[key] ?? null;

export function keepWithHost(key, value, storage) {
  if (host) parent.postMessage({ key, value, storage }, host.origin);
}
