// One session: its transcript as it is written, and the request behind each answer.

import { api, path } from "../../api.js";
import { notice } from "../../components/states.js";
import { fill, h } from "../../dom.js";
import { composer } from "./composer.js";
import { header } from "./header.js";
import { inspector } from "./inspector.js";
import { follow } from "./live.js";
import { transcript } from "./transcript.js";

export async function sessionPage({ id, signal }) {
  const address = path`/api/session/${id}`;
  // The session is read first, so that its last event is no later than the messages.
  const { data: session } = await api.get(address);
  const [latest, children, catalog] = await Promise.all([
    api.get(`${address}/message`),
    api.get("/api/session", { parentID: id, limit: 1 }),
    // A transcript stays readable while the config service is down.
    api.all("/api/model").catch(() => ({ data: [], aliases: [] })),
  ]);

  const top = header(address, children.data.length > 0);
  const details = inspector(address, (messageId) => messages.select(messageId));
  const messages = transcript(address, latest, details);
  const prompt = composer(address, session, catalog, () => {
    messages.scrollToEnd();
    details.release();
  });
  const trouble = h("div.trouble", { role: "alert" });

  function onSession(current) {
    top.show(current);
    prompt.show(current);
    // A turn can also fail between requests, where no answer carries the error.
    const error = current.turn?.error?.message;
    fill(trouble, error && error !== messages.last()?.info.error?.message && notice("bad", error));
  }

  onSession(session);
  details.suggest(latest.data.find(({ info }) => info.finish));
  follow(address, session, { signal, messages, onSession, onConnected: top.connected }).catch(
    (error) => fill(trouble, notice("bad", `This page is no longer live. ${error.message}`)),
  );

  const conversation = h("div.card.conversation", messages.element, trouble, prompt.element);
  return h("div.session", top.element, conversation, details.element);
}
