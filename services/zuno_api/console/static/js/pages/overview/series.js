// From a usage report to the lines of a chart. Nothing here touches the page.

import { clock, DAY, dayAndClock, HOUR, utcDay } from "../../format.js";

const COLORS = 5;
const SUMS = ["requests", "failed", "unpriced", "tokens", "cost_nanos", "cache_read"];

export const RANGES = {
  "24h": { label: "24 hours", unit: "hour", size: HOUR, count: 24 },
  "7d": { label: "7 days", unit: "day", size: DAY, count: 7 },
  "30d": { label: "30 days", unit: "day", size: DAY, count: 30 },
  "90d": { label: "90 days", unit: "day", size: DAY, count: 90 },
};

/** The range's hours, or its UTC days, up to and including the present one. */
export function slotsOf({ unit, size, count }, now) {
  const first = (Math.floor(now / size) - count + 1) * size;
  return Array.from({ length: count }, (_, index) => {
    const start = first + index * size;
    return unit === "hour"
      ? { start, tick: clock(start), label: `${dayAndClock(start)} to ${clock(start + size)}` }
      : { start, tick: utcDay(start), label: `${utcDay(start)} (UTC)` };
  });
}

// A removed member's name can be given to a new one, so members are told apart by id.
export const keyOf = (row) => row.model ?? row.member_id;
export const nameOf = (row) => row.model ?? row.member ?? row.member_id;
export const dearestFirst = (a, b) => b.cost_nanos - a.cost_nanos || b.tokens - a.tokens;

/** The leaders one by one and the rest as one, each with its sums for every slot. */
export function groupsOf(rows, ranking, slots) {
  const group = (name, color) => ({ name, color, sums: slots.map(emptySums) });
  const leaders = ranking.slice(0, ranking.length > COLORS + 1 ? COLORS : undefined);
  const groups = new Map(leaders.map((row, n) => [keyOf(row), group(nameOf(row), `color-${n}`)]));
  const others = group(`${ranking.length - leaders.length} others`, `color-${COLORS}`);
  const slotAt = new Map(slots.map(({ start }, slot) => [start, slot]));
  for (const row of rows) {
    const sums = (groups.get(keyOf(row)) ?? others).sums[slotAt.get(row.start_ms)];
    if (!sums) continue;
    for (const name of SUMS) sums[name] += row[name];
    sums.prompt += row.input + row.cache_read + row.cache_write;
    sums.duration += row.mean_duration_ms * row.requests;
  }
  return [...groups.values(), ...(leaders.length < ranking.length ? [others] : [])];
}

const emptySums = () =>
  Object.fromEntries([...SUMS, "prompt", "duration"].map((name) => [name, 0]));

export const ratio = (part, whole) => (whole ? part / whole : null);
