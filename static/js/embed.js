// Puts the chat on another site, behind a button: <script src="…/static/js/embed.js" async></script>
// Styles are set from here, inside a shadow root, so the site's own CSS and CSP don't touch them.

(() => {
  const { src, dataset } = document.currentScript;
  const label = dataset.label ?? "Chat";

  function make(tag, style, properties) {
    const element = Object.assign(document.createElement(tag), properties);
    element.style.cssText = `position: fixed; right: 16px; z-index: 2147483000; ${style}`;
    return element;
  }

  function add() {
    const frame = make(
      "iframe",
      `bottom: 76px; width: min(400px, 100vw - 32px); height: min(640px, 100dvh - 92px);
       border: 0; border-radius: 14px; background: Canvas; box-shadow: 0 8px 32px #0004;`,
      { title: label, allow: "microphone", hidden: true },
    );
    const button = make(
      "button",
      `bottom: 16px; padding: 12px 22px; border: 0; border-radius: 24px; background: #0f6e66;
       color: #fff; font: 600 16px/24px system-ui, sans-serif; cursor: pointer;
       box-shadow: 0 2px 12px #0004;`,
      { type: "button", textContent: label, ariaExpanded: "false" },
    );
    button.onclick = () => {
      frame.hidden = !frame.hidden;
      frame.src ||= new URL("../..", src); // Nothing more is fetched until someone wants the chat.
      if (!frame.hidden) frame.focus();
      button.ariaExpanded = String(!frame.hidden);
      button.textContent = frame.hidden ? label : "Close";
    };
    const host = document.body.appendChild(document.createElement("div"));
    host.attachShadow({ mode: "open" }).append(button, frame);
  }

  if (document.body) add();
  else addEventListener("DOMContentLoaded", add);
})();
