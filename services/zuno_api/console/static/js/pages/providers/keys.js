// Storing and removing keys: a member's own and, for admins, the team's.

import { api, path } from "../../api.js";
import { badge, card, time, twoLines } from "../../components/blocks.js";
import { field, input, rowButton, select } from "../../components/controls.js";
import { changed, confirmDialog, formDialog } from "../../components/dialog.js";
import { notice } from "../../components/states.js";
import { table } from "../../components/table.js";
import { h } from "../../dom.js";
import { allMembers } from "../usage-scope.js";

const KINDS = { api: "API key", oauth: "ChatGPT login", wellknown: "URL login" };
const SCOPES = [
  ["team", "The whole team"],
  ["personal", "Only me"],
];

export const takesKey = ({ methods }) =>
  methods.includes("api-key") || methods.includes("bedrock-bearer-token");

const keyAddress = (provider, own) => (own ? "/api" : "/admin") + path`/credentials/${provider}`;

export function setKey(me, providers) {
  async function submit({ provider, scope, key }) {
    const { data } = await api.put(keyAddress(provider, scope !== "team"), { key });
    changed([`Stored the key for ${provider}.`, ...data.notes].join(" "));
  }
  const options = providers.map(({ id, name }) => [id, name === id ? id : `${name} (${id})`]);
  // With one chosen in advance, a hasty paste would send a key to the wrong vendor.
  if (options.length !== 1) options.unshift(["", "Choose a provider"]);
  const precedence = "A member's own key comes before the team's.";
  formDialog(
    { title: me.admin ? "Store a key" : "Store your own key", action: "Store", submit },
    field("Provider", select({ name: "provider", required: true }, options)),
    me.admin && field("Used by", select({ name: "scope" }, SCOPES), precedence),
    field(
      "Key",
      input("key", { type: "password", required: true, autofocus: providers.length === 1 }),
      "It is encrypted in the vault and never shown again. It replaces any that is there.",
    ),
  );
}

/** Without `own` or `member`, the team's. */
export function removeKey({ provider, name, own, member }) {
  async function submit() {
    const { data } = await api.delete(keyAddress(provider, own), { member });
    changed([`Removed the credential for ${provider}.`, ...data.notes].join(" "));
  }
  confirmDialog(
    { title: `Remove this credential for ${name}?`, action: "Remove", submit },
    "Requests that used it will take the next credential, or fail if there is none.",
  );
}

export async function storedKeys() {
  const [listing, members] = await Promise.all([api.all("/admin/credentials"), allMembers()]);
  if (!listing.data.length && !listing.notes.length) return null;

  const owner = ({ scope, member }) => {
    if (scope === "personal")
      return members.find(({ id }) => id === member)?.name ?? "A removed member";
    return scope === "team" ? "The whole team" : "ZUNO_AUTH_CONTENT";
  };
  const kind = (row) => [KINDS[row.kind] ?? row.kind, row.orphan && [" ", badge("warn", "Unused")]];
  const remove = (row) =>
    row.scope !== "injected" &&
    rowButton("Remove", `${row.name} of ${owner(row)}`, () => removeKey(row));
  const columns = [
    { title: "Provider", cell: (row) => twoLines(row.name, row.problem) },
    { title: "Kind", cell: kind },
    { title: "Used by", cell: owner },
    { title: "Stored", cell: (row) => [time(row.updated_ms), row.author && ` by ${row.author}`] },
    { title: "Actions", kind: "buttons", cell: remove },
  ];
  return card(
    { title: "Stored credentials", note: "Everyone's, without their values." },
    listing.notes.map((note) => h("div.body", notice("warn", note))),
    table(columns, listing.data),
  );
}
