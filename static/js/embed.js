// Puts the chat on another site, behind a button: <script src="…/static/js/embed.js" async></script>
// Styles are set from here, inside a shadow root, so the site's own CSS and CSP don't touch them.

(() => {
  const { src, dataset } = document.currentScript;
  const label = dataset.label ?? "Chat";
  const chat = new URL("../..", src);
  const phone = matchMedia("(max-width: 480px), (max-height: 480px)");
  const FLOATING = "position: fixed; z-index: 2147483000; border: 0;";

  const frame = Object.assign(document.createElement("iframe"), {
    title: label,
    allow: "microphone",
    hidden: true,
  });
  const button = Object.assign(document.createElement("button"), { type: "button" });

  function draw() {
    const fillsScreen = phone.matches && !frame.hidden;
    frame.style.cssText = `${FLOATING} background: Canvas; ${
      fillsScreen
        ? "left: 0; top: 40px; width: 100%; height: calc(100% - 40px);"
        : `right: 16px; bottom: 76px; width: 400px; height: min(640px, 100dvh - 92px);
           border-radius: 14px; box-shadow: 0 8px 32px #0004;`
    }`;
    button.style.cssText = `${FLOATING} background: #0f6e66; color: #fff; cursor: pointer;
      font: 600 16px/24px system-ui, sans-serif; ${
        fillsScreen
          ? "left: 0; top: 0; width: 100%; height: 40px; padding: 0 16px; text-align: right;"
          : `right: 16px; bottom: 16px; padding: 12px 22px; border-radius: 24px;
             box-shadow: 0 2px 12px #0004;`
      }`;
    button.ariaExpanded = String(!frame.hidden);
    button.textContent = frame.hidden ? label : "Close";
  }

  function kept(storage) {
    try {
      return JSON.parse(window[storage].getItem(chat.href));
    } catch {
      return null; // This site has no storage either.
    }
  }

  // The other half of host.js.
  const values = { ...kept("localStorage"), ...kept("sessionStorage") };
  frame.name = `companion:${JSON.stringify({ origin: location.origin, values })}`;
  addEventListener("message", ({ source, origin, data }) => {
    if (source !== frame.contentWindow || origin !== chat.origin) return;
    const { key, value, storage } = data;
    try {
      window[storage].setItem(chat.href, JSON.stringify({ ...kept(storage), [key]: value }));
    } catch {}
  });

  phone.onchange = draw;
  button.onclick = () => {
    frame.hidden = !frame.hidden;
    frame.src ||= chat; // Nothing more is fetched until someone wants the chat.
    draw();
    if (!frame.hidden) frame.focus();
  };

  function add() {
    draw();
    const host = document.body.appendChild(document.createElement("div"));
    host.attachShadow({ mode: "open" }).append(button, frame);
  }

  if (document.body) add();
  else addEventListener("DOMContentLoaded", add);
})();
