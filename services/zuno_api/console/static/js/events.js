// Server-sent events, read with fetch because EventSource cannot send the token in a header.

import { ApiError, request } from "./api.js";

const SILENCE_MS = 45_000; // the server sends a comment every few seconds
const FIRST_WAIT_MS = 250;
const LONGEST_WAIT_MS = 10_000;

/**
 * Hand each event after `lastId` to `onEvent`, in order, until `signal` aborts. A broken stream
 * resumes after the last event that was handled. It rejects if the server refuses for good.
 */
export async function followEvents(address, { lastId, signal, onEvent, onConnected }) {
  let wait = FIRST_WAIT_MS / 2;

  async function read(connection) {
    const headers = { "last-event-id": lastId };
    const response = await request("GET", address, { headers, signal: connection.signal });
    onConnected(true);
    for await (const { id, event, data } of frames(response.body, () => connection.abort())) {
      if (event === "error") return; // the next request is refused with the same reason
      await onEvent(JSON.parse(data));
      lastId = id;
    }
  }

  while (!signal.aborted) {
    // A browser opens only six connections to a host, so a hidden tab gives its own back.
    const connection = new AbortController();
    const hangUp = () => connection.abort();
    signal.addEventListener("abort", hangUp, { signal: connection.signal });
    document.addEventListener("visibilitychange", hangUp, { signal: connection.signal });
    const opened = Date.now();
    try {
      await (document.hidden ? aborted(connection.signal) : read(connection));
    } catch (error) {
      if (!connection.signal.aborted && !(error instanceof ApiError && error.passing)) throw error;
    } finally {
      const healthy = connection.signal.aborted || Date.now() - opened > LONGEST_WAIT_MS;
      wait = healthy ? FIRST_WAIT_MS : Math.min(2 * wait, LONGEST_WAIT_MS);
      hangUp();
    }
    onConnected(false);
    await new Promise((resolve) => setTimeout(resolve, wait));
  }
}

const aborted = (signal) => new Promise((resolve) => signal.addEventListener("abort", resolve));

/** Whole events, until the body ends or breaks. Zuno writes each field on one line. */
async function* frames(body, onSilence) {
  const reader = body.pipeThrough(new TextDecoderStream()).getReader();
  let unfinished = "";
  let frame = {};
  while (true) {
    const timer = setTimeout(onSilence, SILENCE_MS);
    const { value } = await reader.read().catch(() => ({}));
    clearTimeout(timer);
    if (value === undefined) return;
    const lines = value.split("\n");
    lines[0] = unfinished + lines[0];
    unfinished = lines.pop();
    for (const line of lines) {
      const colon = line.indexOf(": ");
      if (colon > 0) frame[line.slice(0, colon)] = line.slice(colon + 2);
      if (line === "" && frame.data) {
        yield frame;
        frame = {};
      }
    }
  }
}
