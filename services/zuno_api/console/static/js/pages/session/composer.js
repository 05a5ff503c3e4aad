// Sends a prompt, or interrupts the turn that is running.

import { api } from "../../api.js";
import { button, select } from "../../components/controls.js";
import { form } from "../../components/dialog.js";
import { h } from "../../dom.js";

export function composer(address, session, catalog, onSent) {
  const names = [
    ...catalog.aliases.map((alias) => alias.name),
    ...catalog.data.map((model) => `${model.providerID}/${model.id}`),
  ];
  const options = names.length ? names.map((name) => [name, name]) : [["", "The default model"]];
  const model = select({ "aria-label": "Model" }, options, session.model ?? catalog.default);
  const text = h("textarea", {
    "aria-label": "Message",
    placeholder: "Send a message",
    rows: 2,
    autofocus: !session.turn,
    onkeydown(event) {
      if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
      event.preventDefault();
      if (!send.hidden) element.requestSubmit();
    },
  });
  const send = h("button.button.primary", "Send");
  const stop = button("Interrupt", () => api.post(`${address}/interrupt`), { kind: "danger" });
  const hint = h("span.hint", "Enter sends. Shift+Enter adds a line.");
  const element = form(submit, text, [model, hint, send, stop]);
  element.classList.add("composer");

  async function submit() {
    const sent = text.value;
    if (!sent.trim()) return;
    // Naming the session's own model again would drop its variant.
    const chosen = model.value && model.value !== session.model ? model.value : undefined;
    text.focus();
    await api.post(`${address}/prompt`, { prompt: { text: sent }, model: chosen });
    if (text.value.startsWith(sent)) text.value = text.value.slice(sent.length);
    onSent();
  }

  function show(current) {
    if (current.model !== session.model && names.includes(current.model))
      model.value = current.model;
    session = current;
    const running = session.turn?.status === "running";
    if (!running && document.activeElement === stop) text.focus();
    send.hidden = running;
    stop.hidden = !running;
  }

  return { element, show };
}
