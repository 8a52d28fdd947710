import { fill, h } from "../lib/dom.js";
import { dateTime, number, toLocal, toUTC } from "../text/format.js";
import { t } from "../text/language.js";
import { outcomes } from "./histogram.js";

const maxTicks = 9;

/**
 * Allowed and blocked over time, as stacked bars. A click on a bar zooms in on it.
 * @param {(since: number, until: number) => void} onZoom
 */
export function chart(onZoom) {
  const text = t().audit;
  const totals = h("dl", { class: "totals" });
  const progress = h("span", { class: "muted" });
  const bars = h("div", { class: "bars", role: "img", "aria-label": text.chart });
  const axis = h("div", { class: "axis", "aria-hidden": "true" });
  const element = h("section", { id: "chart", class: "card chart" }, h("div", { class: "chart-head" }, totals, progress), bars, axis);

  /** @param {import("./histogram.js").Histogram} histogram */
  const show = ({ start, step, buckets, busy }) => {
    const peak = Math.max(1, ...buckets.map((bucket) => bucket.allow + bucket.would_block + bucket.block));
    fill(totals, ...outcomes.map((name) => {
      const total = buckets.reduce((sum, bucket) => sum + bucket[name], 0);
      return (total > 0 || name !== "would_block") &&
        h("div", { class: name }, h("dt", {}, text.outcomes[name]), h("dd", {}, number(total)));
    }));
    fill(progress, busy && text.counting);
    bars.dataset.peak = number(peak);
    fill(bars, ...buckets.map((bucket, i) =>
      bar(bucket, start + i * step, peak, () => onZoom(start + i * step, start + (i + 1) * step))));
    fill(axis, ...ticks(start, step, buckets.length));
  };
  return { element, show };
}

/**
 * Labels for the axis, each at the left edge of a bucket that starts at a round local time.
 * @param {number} start
 * @param {number} step
 * @param {number} count
 */
function ticks(start, step, count) {
  const every = [1, 2, 4, 12, 24].find((stride) => count / stride <= maxTicks) ?? count;
  const first = Math.floor((start - new Date(start).getTimezoneOffset() * 60000) / step);
  const indexes = [...Array(count).keys()].filter((i) => (first + i) % every === 0);
  return indexes.map((i) => {
    const time = start + i * step;
    const label = h("span", {}, step < 15000 ? toLocal(toUTC(time)).split("T")[1] : dateTime(time));
    label.style.left = `${(100 * i) / count}%`;
    return label;
  });
}

/**
 * @param {Bucket} bucket
 * @param {number} time
 * @param {number} peak
 * @param {() => void} onclick
 */
function bar(bucket, time, peak, onclick) {
  const present = outcomes.filter((name) => bucket[name] > 0);
  const counts = present.map((name) => `${t().audit.outcomes[name]} ${number(bucket[name])}`);
  return h("div", { title: [dateTime(time), ...counts].join("\n"), onclick }, ...present.map((name) => {
    const segment = h("span", { class: name });
    segment.style.height = `${(100 * bucket[name]) / peak}%`;
    return segment;
  }));
}
