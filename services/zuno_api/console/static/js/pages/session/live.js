// Keeps a session's page current. Deltas are drawn as they come. Any other event only says what
// to read again, so the page always settles on what is stored, and a repeated event does no harm.

import { api, path } from "../../api.js";
import { followEvents } from "../../events.js";

const STEP_BEGUN = "assistant.message.created";
const EVENTS_AT_ONCE = 500;

export async function follow(address, session, { signal, messages, onSession, onConnected }) {
  let answer = null; // the id of the message that deltas belong to

  const readSession = async () => onSession((await api.get(address)).data);
  async function readMessage(id) {
    if (id) messages.put((await api.get(address + path`/message/${id}`)).data);
  }

  async function onEvent({ type, data }) {
    switch (type) {
      case "provider":
        return messages.hear(answer, data.event);
      case STEP_BEGUN:
        return readMessage((answer = data.messageID));
      case "user.message.created":
      case "session.compacted":
        return readMessage(data.messageID);
      case "session.provider.request":
        return data.status === "started" || readMessage(data.messageID);
      case "tool.result.appended":
      case "tool.dispatch.blocked":
        return readMessage(messages.holderOf(data.callID));
      case "turn.completed":
      case "turn.failed":
      case "turn.interrupted":
        await readMessage(answer);
        return readSession();
      case "turn.started":
        return readSession();
    }
  }

  const running = session.turn?.status === "running";
  const after = running ? await beforeLastStep(address, session.lastEvent) : session.lastEvent;
  const lastId = `${session.id}:${after}`;
  await followEvents(`${address}/event`, { lastId, signal, onEvent, onConnected });
}

/** An answer's parts are stored when it ends. Until then its text is only in the event log. */
async function beforeLastStep(address, lastEvent) {
  for (let end = lastEvent; end > 0; end -= EVENTS_AT_ONCE) {
    let after = Math.max(end - EVENTS_AT_ONCE, 0);
    let found = null;
    while (after < end) {
      // A page of large events may be short.
      const { data } = await api.get(`${address}/history`, { after, limit: end - after });
      found = data.findLast(({ type }) => type === STEP_BEGUN || type === "turn.started") ?? found;
      after = data.at(-1)?.durable.seq ?? end;
    }
    if (found) return found.durable.seq - 1;
  }
  return 0;
}
