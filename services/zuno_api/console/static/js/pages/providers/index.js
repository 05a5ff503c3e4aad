// Where requests can go, and with which credential. No route of the API returns a key.

import { api } from "../../api.js";
import { badge, card, disclosure, pageHeader, twoLines } from "../../components/blocks.js";
import { addButton, button } from "../../components/controls.js";
import { empty, notice } from "../../components/states.js";
import { number, table } from "../../components/table.js";
import { h } from "../../dom.js";
import { compact, plural, price } from "../../format.js";
import { removeKey, setKey, storedKeys, takesKey } from "./keys.js";
import { tester } from "./tester.js";

const SOURCES = {
  config: "Key in zuno.json",
  personal: "Your own credential",
  team: "Team key",
  injected: "From ZUNO_AUTH_CONTENT",
  environment: "Key in the environment",
  cloud: "Cloud credentials",
  none: "No key",
};

const MODEL_COLUMNS = [
  { title: "Model", cell: (model) => twoLines(model.id, model.problem) },
  { title: "Wire", cell: (model) => model.api.surface },
  number("Context", (model) => compact(model.limit.context)),
  number("Input / 1M", (model) => price(model.cost?.input)),
  number("Output / 1M", (model) => price(model.cost?.output)),
];

const ALIAS_COLUMNS = [
  { title: "Alias", cell: (alias) => h("code.chip", alias.name) },
  { title: "Tries, in order", kind: "wide", cell: (alias) => alias.models.join(" → ") },
];

export async function providersPage({ me }) {
  const [{ data: known }, catalog, stored] = await Promise.all([
    api.get("/api/credentials"),
    api.all("/api/model"),
    me.admin && storedKeys(),
  ]);
  const inUse = known.filter((each) => each.configured || each.source !== "none");
  const none = empty("plug", "No provider yet", [
    "Add a key for a well-known provider here. For any other, an admin runs ",
    h("code", "zuno providers login"),
    " or describes it in zuno.json.",
  ]);
  return [
    pageHeader(
      "Providers",
      "Where your requests can go, and the credential that each would use.",
      addButton("Add a key", () => setKey(me, known.filter(takesKey))),
    ),
    inUse.length ? inUse.map((each) => providerCard(me, each, catalog)) : h("div.card", none),
    catalog.aliases.length > 0 && card({ title: "Aliases" }, table(ALIAS_COLUMNS, catalog.aliases)),
    stored,
  ];
}

function providerCard(me, provider, catalog) {
  const { id, name, source, variable, problem } = provider;
  const models = catalog.data.filter((model) => model.providerID === id);
  const tone = problem ? "bad" : source === "none" ? "neutral" : "good";
  const status = badge(tone, variable ? `Key in ${variable}` : SOURCES[source]);
  const test = models.length > 0 && tester(models, catalog.default);
  const own = { provider: id, name, own: true };
  const actions = [
    source === "personal" && button("Remove my key", () => removeKey(own)),
    takesKey(provider) && button("Set key", () => setKey(me, [provider])),
    test && test.controls,
  ];
  const note = [
    h("code", id),
    " · ",
    models.length ? `${models[0].api.transport} transport` : "no model that you may use",
  ];
  const element = card(
    { title: [name, " ", status], note, actions },
    problem && h("div.body", notice("warn", problem)),
    test && [
      test.result,
      disclosure(plural(models.length, "model"), () => table(MODEL_COLUMNS, models)),
    ],
  );
  element.classList.add("provider");
  return element;
}
