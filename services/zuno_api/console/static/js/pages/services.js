import { refresh } from "../address.js";
import { api } from "../api.js";
import { badge, disclosure, muted, pageHeader, time, twoLines } from "../components/blocks.js";
import { button } from "../components/controls.js";
import { notice } from "../components/states.js";
import { number, table } from "../components/table.js";
import { h } from "../dom.js";
import { count, plural, words } from "../format.js";

const JOBS = {
  api: "HTTP, and this console",
  routing: "Turns, limits and fallback",
  worker: "Requests to providers",
  sessions: "Transcripts and events",
  team: "Members, budgets and usage",
  config: "zuno.json and the catalog",
  auth: "Logins and token refresh",
  vault: "Encrypted credentials",
};

/** A row for each replica and for each service that has none, in the order of a request's path. */
export function healthOf({ data, missing }) {
  const rows = [
    ...missing.map((service) => ({ service, tone: "bad", label: "Down" })),
    ...data.map((replica) => ({ service: replica.service, replica, ...verdict(replica) })),
  ];
  const order = Object.keys(JOBS);
  return rows.sort((a, b) => order.indexOf(a.service) - order.indexOf(b.service));
}

function verdict({ checks }) {
  const failing = checks.filter((check) => !check.ok);
  if (failing.some((check) => check.vital)) return { tone: "bad", label: "Not ready" };
  return failing.length ? { tone: "warn", label: "Degraded" } : { tone: "good", label: "Healthy" };
}

const handled = ({ tallies }) => tallies.flatMap((each) => each.buckets).reduce((a, b) => a + b, 0);

function checks({ service, replica }) {
  if (!replica) return `No replica answered. Start the ${service} service, or read its log.`;
  const line = ({ name, detail }) => [h("strong", words(name)), " ", detail];
  const { true: passing, false: failing = [] } = Object.groupBy(replica.checks, ({ ok }) => ok);
  return [
    failing.map((check) => notice(check.vital ? "bad" : "warn", line(check))),
    passing &&
      disclosure(`${plural(passing.length, "check")} passed`, () =>
        passing.map((check) => h("p", line(check))),
      ),
    !replica.checks.length && muted("Answers on the bus"),
  ];
}

const COLUMNS = [
  { title: "Service", cell: ({ service }) => twoLines(h("strong", service), JOBS[service]) },
  { title: "State", cell: ({ tone, label }) => badge(tone, label) },
  { title: "Checks", kind: "wide", cell: (row) => h("div.checks", checks(row)) },
  {
    title: "Started",
    cell: ({ replica }) =>
      twoLines(time(replica?.started_ms), replica && `Version ${replica.version}`),
  },
  number("Running", ({ replica }) => count(replica?.active)),
  number("Handled", ({ replica }) => count(replica && handled(replica))),
];

export async function servicesPage() {
  return [
    pageHeader("Services", "Every replica, with its own checks.", button("Check again", refresh)),
    h("div.card", table(COLUMNS, healthOf(await api.get("/admin/services")))),
  ];
}
