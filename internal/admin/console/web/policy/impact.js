import { fill, h } from "../lib/dom.js";
import { badge, panel } from "../lib/widgets.js";
import { dateTime, number } from "../text/format.js";
import { t } from "../text/language.js";
import { preview } from "./preview.js";

/**
 * The logged hosts whose verdict the draft would change.
 * @param {import("./editor.js").Editor} editor
 * @param {AbortSignal} lifetime
 */
export function impactPanel(editor, lifetime) {
  const text = t().impact;
  const output = h("div", { class: "stack" });
  /** @param {string} words */
  const say = (words) => h("p", { class: "muted" }, words);

  preview(editor, output, async (signal) => {
    if (!editor.draft.changes().any) return [say(text.help)];
    // The hits come from the same reading of the log, which is slow only the first time.
    if (!editor.usage) fill(output, say(text.busy));
    /** @type {{answer: {changes: Change[], total: number, since: string}}} */
    const { answer: { changes, total, since } } = await editor.postDraft("diff", { signal });
    if (total === 0) return [say(text.none(dateTime(since)))];
    return [
      say(text.some(number(total))),
      h("ul", { class: "hosts", tabindex: 0 }, ...changes.map(changeItem)),
      total > changes.length && say(text.more(number(total - changes.length))),
    ];
  }, lifetime);
  return panel("impact", text.title, output);
}

/** @param {Change} change */
function changeItem({ domain, action, count, users = [] }) {
  const who = [t().impact.requests(number(count)), users.join(", ")].filter(Boolean).join(" · ");
  return h("li", {}, h("div", {}, h("code", {}, domain), h("small", { class: "muted" }, who)), badge(action));
}
