import { fill, h, setText } from "../lib/dom.js";
import { icon } from "../lib/icons.js";
import { t } from "../text/language.js";
import { fallbackId } from "./draft.js";
import { notesFor } from "./diagnostics.js";

/**
 * "When no rule matches:" and its toggle.
 * @param {import("./editor.js").Editor} editor
 * @param {AbortSignal} signal
 */
export function fallbackCard(editor, signal) {
  const text = t().policy;
  const isPrivate = h("input", { id: "default-private", type: "checkbox" });
  isPrivate.addEventListener("change", () =>
    editor.edit((draft) => draft.setFallback({ action: "allow", private: isPrivate.checked })));

  const choices = /** @type {const} */ (["allow", "block"]).map((action) => {
    const onchange = () => editor.edit((draft) => draft.setFallback({ action, private: false }));
    const input = h("input", { type: "radio", name: "default", value: action, class: "visually-hidden", onchange });
    return { input, label: h("label", { class: action }, input, icon(action), t()[action]) };
  });
  const help = h("span", { id: "default-help", class: "muted" });
  const privateLabel = h("label", { class: "check" }, isPrivate, h("code", {}, "private"), text.private);
  const notes = h("div", { class: "notes" });
  const card = h("section", { id: "default", class: "card fallback" },
    h("h2", { id: "default-title" }, text.fallback),
    h("div", { class: "segmented", role: "radiogroup", "aria-labelledby": "default-title", "aria-describedby": "default-help" },
      ...choices.map(({ label }) => label)),
    help, privateLabel, notes);

  editor.addEventListener("change", () => {
    const { fallback } = editor.draft.current;
    for (const { input } of choices) input.checked = input.value === fallback.action;
    isPrivate.checked = fallback.private;
    privateLabel.hidden = fallback.action === "block";
    setText(help, text.fallbackHelp[fallback.action]);
    fill(notes, ...notesFor(editor, fallbackId));
    card.classList.toggle("changed", editor.draft.changes().fallback);
  }, { signal });
  return card;
}
