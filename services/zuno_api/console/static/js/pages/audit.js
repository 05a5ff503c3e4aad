import { pageHeader, time } from "../components/blocks.js";
import { filter } from "../components/controls.js";
import { empty } from "../components/states.js";
import { pagedTable } from "../components/table.js";
import { h } from "../dom.js";
import { moment } from "../format.js";
import { allMembers } from "./usage-scope.js";

const KINDS = [
  ["", "All changes"],
  ["member", "Members"],
  ["token", "Tokens"],
  ["budget", "Team budget"],
  ["credential", "Credentials"],
  ["vault", "Vault"],
  ["config", "Config"],
];

const detail = ([name, value]) => h("span", h("span.muted", name), " ", value);

const COLUMNS = [
  { title: "Action", cell: (entry) => h("code.chip", entry.action) },
  { title: "Target", cell: (entry) => entry.target },
  { title: "Details", cell: (entry) => h("div.pairs-inline", Object.entries(entry.detail).map(detail)) },
  { title: "By", cell: (entry) => entry.actor },
  { title: "Time", cell: (entry) => time(entry.time_ms, moment) },
];

export async function auditPage({ query: { action, actor } }) {
  const none = empty("log", "No entries here", "Changes to members, tokens, keys and the config are logged.");
  const [members, entries] = await Promise.all([
    allMembers(),
    pagedTable(COLUMNS, "/admin/audit", { action, actor, limit: 50 }, none),
  ]);
  const actors = [["", "By anyone"], ...members.map(({ name }) => [name, name])];
  return [
    pageHeader("Audit log", "Who changed what, newest first. Entries cannot be edited or deleted."),
    h("div.toolbar", filter("action", "Kind", KINDS, action), filter("actor", "Actor", actors, actor)),
    h("div.card", entries),
  ];
}
