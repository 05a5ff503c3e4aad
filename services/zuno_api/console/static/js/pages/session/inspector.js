// Where a request's report is shown: beside the transcript or, on a narrow screen, over it.

import { api, path } from "../../api.js";
import { button } from "../../components/controls.js";
import { dialog } from "../../components/dialog.js";
import { empty, failed } from "../../components/states.js";
import { fill, h } from "../../dom.js";
import { report } from "./report.js";

/** `onShown` is told which message the panel is about. */
export function inspector(address, onShown) {
  const hint = empty(
    "search",
    "No request yet",
    "Each answer's usage, attempts and receipt appear here.",
  );
  const element = h("aside.card.inspector", { "aria-label": "Request details", tabindex: 0 }, hint);
  let shown = null;
  let chosen = null; // the id of an answer that the person asked for

  async function load({ info }) {
    return report(info, (await api.get(address + path`/message/${info.id}/request`)).data);
  }

  async function show(message) {
    shown = message;
    onShown(message.info.id);
    const content = await load(message).catch((error) => failed(error, () => show(message)));
    if (shown === message) fill(element, content);
  }

  return {
    element,

    async open(message) {
      if (element.offsetParent) {
        chosen = message.info.id;
        await show(message);
        return element.focus();
      }
      const content = await load(message);
      dialog("Request details", (close) => [
        h("div", { tabindex: -1, autofocus: true }, content),
        h("footer", button("Close", close)),
      ]).scrollTo(0, 0);
    },

    /** The panel follows the newest answer, until the person picks an earlier one. */
    suggest(message) {
      if (!message?.info.finish || (chosen && chosen !== message.info.id)) return;
      chosen = null;
      show(message);
    },

    release: () => (chosen = null),
  };
}
