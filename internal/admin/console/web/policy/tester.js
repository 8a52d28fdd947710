import { h } from "../lib/dom.js";
import { debounce } from "../lib/tasks.js";
import { badge, note, panel, verbatim } from "../lib/widgets.js";
import { t } from "../text/language.js";
import { preview } from "./preview.js";

/** @typedef {import("./editor.js").Editor} Editor */

/**
 * Tries a host against the draft.
 * @param {Editor} editor
 * @param {AbortSignal} lifetime
 */
export function testerPanel(editor, lifetime) {
  const text = t().tester;
  const host = h("input", { ...verbatim, id: "test-host", class: "mono", placeholder: "api.example.com", "aria-label": text.label });
  const output = h("div", { id: "test-result", class: "stack", role: "status" });
  const update = preview(editor, output, async (signal) => {
    if (host.value.trim() === "") return [h("p", { class: "muted" }, text.help)];
    const { rows, answer } = await editor.postDraft("check", { query: { host: host.value.trim() }, signal });
    return explain(editor, answer, rows);
  }, lifetime);
  host.addEventListener("input", debounce(update));
  return panel("tester", text.title, host, output);
}

/**
 * @param {Editor} editor
 * @param {Verdict} verdict
 * @param {import("./draft.js").Row[]} rows those that its rule numbers count
 */
function explain(editor, { action, rule, pattern, comment, hides = [], except = [], near_miss: nearMiss }, rows) {
  const text = t().tester;
  /** @param {number} sent */
  const shown = (sent) => editor.draft.indexOf(rows[sent - 1].id) + 1;
  const decider = rule
    ? h("button", { class: "link", onclick: () => editor.reveal(rows[rule - 1].id) }, t().ruleNumber(shown(rule)))
    : h("span", {}, text.byDefault);
  return [
    h("p", { class: "verdict" }, badge(action), decider, pattern && h("code", { class: "muted" }, pattern)),
    comment && h("p", { class: "muted" }, comment),
    nearMiss && note("hint", text.nearMiss[nearMiss.kind](shown(nearMiss.rule), nearMiss.pattern)),
    ...except.map((other) => note("warning", text.except(shown(other.rule), other.pattern))),
    ...hides.map((hidden) => note("hint", text.hides(shown(hidden.rule), hidden.pattern))),
  ];
}
