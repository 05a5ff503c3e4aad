// Tests a provider with a tiny real request, on the same path as any client's.

import { api } from "../../api.js";
import { button, select } from "../../components/controls.js";
import { notice } from "../../components/states.js";
import { fill, h } from "../../dom.js";
import { duration } from "../../format.js";

// The lowest output limit that the Responses API accepts.
const PROBE = { input: "Reply with OK.", max_output_tokens: 16, store: false };

/** It suggests `preferred`, the default model, if that is one of these. */
export function tester(models, preferred) {
  const options = models.map((model) => [`${model.providerID}/${model.id}`, model.id]);
  const [suggested] =
    options.find(([name]) => name === preferred) ?? options[models.indexOf(cheapest(models))];
  const choice = select({ "aria-label": "Model to test" }, options, suggested);
  const result = h("div.body", { role: "status" });

  async function test() {
    const model = choice.value;
    const started = performance.now();
    fill(result, notice("info", `Asking ${model}…`));
    try {
      await api.post("/v1/responses", { model, ...PROBE });
      fill(
        result,
        notice("good", `${model} answered in ${duration(performance.now() - started)}.`),
      );
    } catch (error) {
      fill(result, notice("bad", h("strong", `${model} failed. `), error.message));
    }
  }

  return { controls: h("div.joined", choice, button("Test", test)), result };
}

/** Embedding and speech models are cheaper still, but cannot answer, and call no tools. */
function cheapest(models) {
  const able = models.filter((model) => model.capabilities.tool_calls && !model.problem);
  const cost = (model) => model.cost?.output ?? Number.MAX_VALUE;
  return able.sort((a, b) => cost(a) - cost(b))[0] ?? models[0];
}
