// The messages of a session, oldest first.

import { api } from "../../api.js";
import { button } from "../../components/controls.js";
import { empty } from "../../components/states.js";
import { h } from "../../dom.js";
import { messageView } from "./message.js";

/** `latest` is the newest page of messages. `details` is the inspector. */
export function transcript(address, latest, details) {
  const views = new Map();
  let cursor = null;
  let newest = latest.data[0]?.info.id;

  const list = h("ol.messages");
  const earlier = h(
    "div.more",
    button("Show earlier messages", async () =>
      addEarlier(await api.get(`${address}/message`, { cursor })),
    ),
  );
  const nothing = empty("chat", "Nothing has been said yet", "Send a message to begin.");
  const region = { role: "region", "aria-label": "Transcript", tabindex: 0 };
  const element = h("div.transcript", region, h("div", earlier, list, nothing));

  function create(message) {
    const view = messageView(message, details.open);
    views.set(message.info.id, view);
    return view.element;
  }

  function addEarlier(page) {
    for (const message of page.data) list.prepend(create(message));
    cursor = page.cursor;
    earlier.hidden = !cursor;
  }

  function put(message) {
    const { id } = message.info;
    if (views.has(id)) views.get(id).update(message);
    else {
      list.append(create(message));
      newest = id;
    }
    if (id === newest) details.suggest(message);
  }

  function holderOf(callId) {
    const holds = (view) => view.message.parts.some((part) => part.callID === callId);
    const holders = [...views.values()].filter(holds).map((view) => view.message.info);
    return holders.sort((a, b) => a.time.created - b.time.created).at(-1)?.id;
  }

  addEarlier(latest);
  return {
    element,
    put,
    holderOf,
    last: () => views.get(newest)?.message,
    hear: (id, event) => views.get(id)?.hear(event),
    select: (id) =>
      views.forEach((view, own) => view.element.classList.toggle("selected", own === id)),
    scrollToEnd: () => element.scrollTo(0, 0), // it is laid out from the bottom
  };
}
