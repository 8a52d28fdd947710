import { h } from "../lib/dom.js";
import { debounce } from "../lib/tasks.js";
import { field, verbatim } from "../lib/widgets.js";
import { toLocal, toUTC } from "../text/format.js";
import { t } from "../text/language.js";

/** @typedef {import("./filter.js").Filter} Filter */

const hourMilliseconds = 3600000;

/**
 * The audit page's filter controls.
 * @param {Filter} filter what they start with
 * @param {(change: Partial<Filter>) => void} onChange
 */
export function filterBar(filter, onChange) {
  const text = t().audit;
  /**
   * @param {"domain" | "user" | "chat"} name
   * @param {string} placeholder
   */
  const search = (name, placeholder) => {
    const input = h("input", { ...verbatim, type: "search", name, placeholder, value: filter[name] });
    input.addEventListener("input", debounce(() => onChange({ [name]: input.value.trim() })));
    return input;
  };
  const action = select("action", { "": text.any, allow: t().allow, block: t().block, "would-block": t().would_block });
  action.value = filter.action;
  action.addEventListener("change", () => onChange({ action: action.value }));

  return h("div", { class: "filters", role: "search" },
    field(t().domain, search("domain", "*.example.com")),
    field(t().action, action),
    field(text.user, search("user", text.any)),
    field(text.chat, search("chat", text.any)),
    ...timeFields(filter, onChange));
}

/**
 * @param {Filter} filter
 * @param {(change: Partial<Filter>) => void} onChange
 */
function timeFields(filter, onChange) {
  const text = t().audit;
  const isAge = !filter.until && !filter.since.includes("T");
  // An age from a typed URL may be none of ours.
  const typed = isAge && !(filter.since in text.ranges) ? { [filter.since]: filter.since } : {};
  const range = select("range", { ...text.ranges, ...typed, custom: text.custom });
  range.value = isAge ? filter.since : "custom";

  const [since, until] = ["since", "until"].map((name) => h("input", { type: "datetime-local", name, step: 1 }));
  since.value = toLocal(filter.since) || toLocal(toUTC(Date.now() - hourMilliseconds));
  until.value = toLocal(filter.until);
  const ends = [field(text.from, since), field(text.to, until)];
  const showEnds = () => ends.forEach((end) => (end.hidden = range.value !== "custom"));
  showEnds();

  for (const control of [range, since, until]) {
    control.addEventListener("change", () => {
      showEnds();
      if (range.value !== "custom") onChange({ since: range.value, until: "" });
      else if (since.value) onChange({ since: toUTC(since.value), until: toUTC(until.value) });
    });
  }
  return [field(text.time, range), ...ends];
}

/**
 * @param {string} name
 * @param {Record<string, string>} choices
 */
function select(name, choices) {
  return h("select", { name }, ...Object.entries(choices).map(([value, label]) => h("option", { value }, label)));
}
