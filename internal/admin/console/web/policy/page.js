import { messageOf } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { latest } from "../lib/tasks.js";
import { note } from "../lib/widgets.js";
import { t } from "../text/language.js";
import { connectorsPanel } from "./connectors.js";
import { fallbackCard } from "./fallback.js";
import { impactPanel } from "./impact.js";
import { RuleList } from "./rule-list.js";
import { statusBar } from "./status-bar.js";
import { testerPanel } from "./tester.js";

/**
 * @param {import("../shell/app.js").App} app
 * @param {AbortSignal} signal
 */
export function policyPage({ editor, status }, signal) {
  const errorBox = h("div", { class: "page-error", role: "alert" });
  const layout = h("div", { class: "policy-layout", hidden: true });
  // Before the parts listen, since the list can measure only rows that show.
  editor.addEventListener("change", () => (layout.hidden = !editor.etag), { signal });
  fill(layout,
    h("fieldset", { class: "stack", disabled: !status.policy_file },
      fallbackCard(editor, signal), new RuleList(editor, signal).element),
    h("aside", { class: "stack" },
      testerPanel(editor, signal), status.audit && impactPanel(editor, signal), connectorsPanel(editor, signal)));

  /** @param {unknown} error */
  const showError = (error) => fill(errorBox, note("error", messageOf(error)));
  const refresh = () => editor.refresh().then(() => fill(errorBox), showError);
  addEventListener("focus", refresh, { signal });
  refresh();

  const loadUsage = latest((current) => editor.loadUsage(current), showError, signal);
  let counted = "";
  editor.addEventListener("change", () => {
    if (status.audit && counted !== editor.etag) loadUsage();
    counted = editor.etag;
  }, { signal });
  queueMicrotask(() => editor.paint());

  return h("main", { class: "policy" },
    h("div", { class: "page" },
      h("div", { class: "page-title" },
        h("div", {}, h("h1", {}, t().shell.policy), h("p", { class: "muted" }, t().policy.lead)),
        status.policy_file ? h("code", { class: "tag" }, status.policy_file) : note("hint", t().policy.builtIn)),
      errorBox,
      layout),
    statusBar(editor, signal));
}
