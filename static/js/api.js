// Calls to the service, and a socket that comes back by itself.

export const root = document.documentElement.dataset.root;

export class Refused extends Error {
  constructor(status, detail) {
    super(detail);
    this.status = status;
  }
}

export async function call(method, path, body, token) {
  const headers = { "Content-Type": "application/json" };
  if (token) headers.Authorization = `Bearer ${token}`;
  let response;
  try {
    response = await fetch(root + path, { method, headers, body: JSON.stringify(body) });
  } catch {
    throw new Refused(0, "Can't reach the service. Check your connection and try again.");
  }
  const answer = await response.json().catch(() => null);
  if (response.ok) return answer;
  throw new Refused(response.status, answer?.detail ?? "The service isn't answering. Try again.");
}

/** As `call`, for staff: someone who has been signed out goes to sign in. */
export async function staffCall(method, path, body) {
  try {
    return await call(method, path, body);
  } catch (error) {
    if (error.status === 401) location.reload();
    throw error;
  }
}

const REFUSED = 1008;
const LONGEST_RETRY_MS = 3000;

export class Link {
  #socket = null;
  #retry = null;
  #failures = 0;

  /** `hello()` gives each connection's first frame. `onDown(forGood)` tells of each loss. */
  constructor(path, { hello, onFrame, onDown }) {
    Object.assign(this, { path, hello, onFrame, onDown });
    this.reconnect();
  }

  send(frame) {
    if (this.#socket?.readyState !== WebSocket.OPEN) return false;
    this.#socket.send(JSON.stringify(frame));
    return true;
  }

  /** Also for a socket that only looks open, as one does after a phone has slept. */
  reconnect() {
    this.close(4000);
    const scheme = location.protocol === "https:" ? "wss" : "ws";
    const socket = new WebSocket(`${scheme}://${location.host}${root}${this.path}`);
    this.#socket = socket;
    socket.onopen = () => this.send({ type: "hello", ...this.hello() });
    socket.onmessage = ({ data }) => {
      const frame = JSON.parse(data);
      if (frame.type !== "error") this.#failures = 0;
      if (frame.type === "ping") this.send({ type: "pong" });
      this.onFrame(frame);
    };
    socket.onclose = ({ code }) => {
      this.onDown(code === REFUSED);
      if (code === REFUSED) return;
      const delay = Math.min(LONGEST_RETRY_MS, 200 * 2 ** this.#failures++);
      this.#retry = setTimeout(() => this.reconnect(), delay * (0.5 + Math.random() / 2));
    };
  }

  close(code = 1000) {
    clearTimeout(this.#retry);
    if (!this.#socket) return;
    this.#socket.onopen = this.#socket.onmessage = this.#socket.onclose = null;
    this.#socket.close(code);
  }
}
