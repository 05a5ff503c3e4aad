import { muted, pageHeader, time, twoLines } from "../components/blocks.js";
import { filter } from "../components/controls.js";
import { empty } from "../components/states.js";
import { pagedTable } from "../components/table.js";
import { h } from "../dom.js";
import { dayAndClock, moment, words } from "../format.js";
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

function detail([name, value]) {
  const isTime = name.endsWith("_ms") && /^\d+$/.test(value);
  const label = words(name.replace(/_ms$/, "").replace(/usd$/, "USD"));
  return h("span", muted(label), " ", isTime ? time(Number(value), dayAndClock) : value);
}

const details = ({ detail: { id, ...rest } }) =>
  h("div.pairs-inline", Object.entries(rest).map(detail));

const COLUMNS = [
  { title: "Action", cell: (entry) => h("code.chip", entry.action) },
  {
    title: "Target",
    kind: "wide",
    cell: ({ target, detail: { id } }) => twoLines(target, id && h("code", id)),
  },
  { title: "Details", kind: "wide", cell: details },
  { title: "By", cell: (entry) => entry.actor },
  { title: "Time", kind: "wide", cell: (entry) => time(entry.time_ms, moment) },
];

export async function auditPage({ query: { action, actor } }) {
  const none = empty(
    "log",
    "No entries here",
    "Changes to members, tokens, keys and the config are logged.",
  );
  const [members, entries] = await Promise.all([
    allMembers(),
    pagedTable(COLUMNS, "/admin/audit", { action, actor, limit: 50 }, none),
  ]);
  const actors = [["", "By anyone"], ...members.map(({ name }) => [name, name])];
  return [
    pageHeader("Audit log", "Who changed what, newest first. Entries cannot be edited or deleted."),
    h(
      "div.toolbar",
      filter("action", "Kind", KINDS, action),
      filter("actor", "Actor", actors, actor),
    ),
    h("div.card", entries),
  ];
}
