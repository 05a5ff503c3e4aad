// A chart's geometry: scales, axes and marks, drawn at the size that it has on the screen.

import { svg } from "../dom.js";

const MARGIN = { top: 10, right: 6, bottom: 26, left: 50 };
const TICK_SPACING = 78;
const WIDEST_BAR = 44;

export function drawPlot({ slots, series, stacked, formatTick, smallestStep }, width, height) {
  const { top, left } = MARGIN;
  const right = width - MARGIN.right;
  const bottom = height - MARGIN.bottom;
  const band = (right - left) / slots.length;
  const valuesAt = (slot) => series.map(({ values }) => values[slot] ?? 0);
  const heightAt = (slot) => valuesAt(slot).reduce((a, b) => (stacked ? a + b : Math.max(a, b)), 0);
  const levels = roundLevels(Math.max(...slots.map((_, slot) => heightAt(slot))), smallestStep);
  const x = (slot) => left + (slot + 0.5) * band;
  const y = (value) => bottom - (value / levels.at(-1)) * (bottom - top);

  const gridLine = (level) => [
    svg(level ? "line.grid" : "line.axis", { x1: left, x2: right, y1: y(level), y2: y(level) }),
    svg(
      "text",
      { x: left - 8, y: y(level) + 4, "text-anchor": "end" },
      level ? formatTick(level) : "0",
    ),
  ];

  const every = Math.ceil(TICK_SPACING / band);
  const timeTick = ({ tick }, slot) =>
    slot % every === 0 &&
    x(slot) < width - 20 &&
    svg("text", { x: x(slot), y: height - 6, "text-anchor": "middle" }, tick);

  function stack(_, slot) {
    const size = Math.min(band * 0.7, WIDEST_BAR);
    let sum = 0;
    return valuesAt(slot).map((value, index) => {
      const base = y(sum);
      sum += value;
      const box = { x: x(slot) - size / 2, y: y(sum), width: size, height: base - y(sum) };
      return value > 0 && svg(`rect.bar.${series[index].color}`, box);
    });
  }

  // A gap in the data is a gap in the line, and a value between two gaps is a dot.
  function line({ values, color }) {
    const known = (slot) => values[slot] != null;
    const step = (value, slot) => `${known(slot - 1) ? "L" : "M"}${x(slot)} ${y(value)}`;
    const d = values.map((value, slot) => (known(slot) ? step(value, slot) : "")).join("");
    const lone = (slot) => known(slot) && !known(slot - 1) && !known(slot + 1);
    const dot = (value, slot) => svg(`circle.dot.${color}`, { cx: x(slot), cy: y(value), r: 3 });
    return [svg(`path.line.${color}`, { d }), values.map((v, slot) => lone(slot) && dot(v, slot))];
  }

  const cursor = svg("rect.cursor", { y: top, height: bottom - top, rx: 3 });
  const element = svg(
    "svg",
    { width, height, "aria-hidden": "true" },
    cursor,
    levels.map(gridLine),
    slots.map(timeTick),
    stacked ? slots.map(stack) : series.map(line),
  );

  return {
    element,
    slotAt: (pixel) => Math.min(Math.max(Math.floor((pixel - left) / band), 0), slots.length - 1),
    highlight(slot) {
      cursor.setAttribute("x", left + (slot ?? 0) * band);
      cursor.setAttribute("width", slot == null ? 0 : band);
    },
    /** Where a box of this width can stand without hiding the slot. */
    beside(slot, size) {
      const gap = band / 2 + 8;
      const wanted = x(slot) > width / 2 ? x(slot) - gap - size : x(slot) + gap;
      return Math.min(Math.max(wanted, 0), width - size);
    },
  };
}

/** Up to six round values, from zero to the first that is not below `highest`. */
function roundLevels(highest, smallestStep = 0) {
  const rough = Math.max((highest || 1) / 5, smallestStep);
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((factor) => factor * power >= rough);
  return Array.from({ length: Math.ceil((highest || 1) / step) + 1 }, (_, index) => index * step);
}
