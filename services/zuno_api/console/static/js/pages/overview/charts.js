import { card } from "../../components/blocks.js";
import { chart } from "../../components/chart.js";
import { compact, count, dollars, duration, percent, roundDollars } from "../../format.js";
import { ratio } from "./series.js";

export const METRICS = {
  spend: {
    title: "Spend",
    note: "US dollars",
    value: (sums) => (sums.requests && sums.requests === sums.unpriced ? null : sums.cost_nanos / 1e9),
    format: dollars,
    formatTick: roundDollars,
    smallestStep: 0.001,
    stacked: true,
  },
  tokens: {
    title: "Tokens",
    note: "Prompt and output, with cached ones",
    value: (sums) => sums.tokens,
    format: count,
    formatTick: compact,
    smallestStep: 1,
    stacked: true,
  },
  cache: {
    title: "Cache hit rate",
    note: "Share of prompt tokens read from a cache",
    value: (sums) => ratio(sums.cache_read, sums.prompt),
    format: percent,
    formatTick: percent,
    smallestStep: 0.01,
  },
  errors: {
    title: "Errors",
    note: "Requests that failed after every retry",
    value: (sums) => sums.failed,
    format: count,
    formatTick: compact,
    smallestStep: 1,
    stacked: true,
  },
  latency: {
    title: "Latency",
    note: "Mean time to the end of an answer",
    value: (sums) => ratio(sums.duration, sums.requests),
    format: duration,
    formatTick: duration,
    smallestStep: 1,
  },
};

export function metricCard(metric, groups, slots, actions) {
  const series = groups.map((group) => ({ ...group, values: group.sums.map(metric.value) }));
  return card({ ...metric, actions }, chart({ ...metric, series, slots }));
}
