// The stored parts of a message. Markdown and HTML in them are shown as they were written.

import { badge, codeBlock, disclosure, jsonBlock, muted } from "../../components/blocks.js";
import { h } from "../../dom.js";

const FENCE = /^```[^`]*$/;
const IMAGE = /^image\/(png|jpeg|gif|webp)$/;
const CALL_STATES = {
  pending: ["warn", "Waiting for its result"],
  completed: ["good", "Done"],
  error: ["bad", "Failed"],
};

const VIEWS = {
  text: ({ text }) => withCodeBlocks(text),

  reasoning({ text, metadata }) {
    const sealed = metadata?.providerReasoning || metadata?.signature || metadata?.redacted;
    const words = () => h("div.thought", text || "The provider gave no readable text.");
    return disclosure(["Reasoning", sealed && badge("neutral", "Sealed")], words);
  },

  tool: ({ tool, state }) =>
    disclosure(["Call to ", h("code", tool), badge(...CALL_STATES[state.status])], () => [
      muted("Arguments"),
      codeBlock(state.raw),
      state.output != null && [muted("Result"), codeBlock(state.output)],
    ]),

  file({ mime, filename, data }) {
    const name = filename ?? mime;
    if (!IMAGE.test(mime)) return h("p", muted("Attached "), name);
    return h("img.attachment", { src: `data:${mime};base64,${data}`, alt: name });
  },

  native: ({ item }) => disclosure("The provider's own output", () => jsonBlock(item)),

  compaction: ({ summary }) =>
    disclosure("Later requests carry this summary instead of the history", () =>
      h("div.text", summary),
    ),
};

export const partView = (part) => VIEWS[part.type](part);

function withCodeBlocks(text) {
  const runs = [[]];
  for (const line of text.split("\n")) {
    if (FENCE.test(line)) runs.push([]);
    else runs.at(-1).push(line);
  }
  return runs.map((lines, index) => {
    const run = lines.join("\n");
    return index % 2 ? codeBlock(run) : run.trim() && h("div.text", run.replace(/^\n/, ""));
  });
}
