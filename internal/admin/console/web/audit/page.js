import { fill, h } from "../lib/dom.js";
import { icon } from "../lib/icons.js";
import { latest } from "../lib/tasks.js";
import { note } from "../lib/widgets.js";
import { toUTC } from "../text/format.js";
import { t } from "../text/language.js";
import { filterBar } from "./filter-bar.js";
import { filterFromURL, toQuery, toURL } from "./filter.js";
import { Results } from "./results.js";

/** @typedef {import("../shell/app.js").App} App */

/**
 * @param {App} app
 * @param {AbortSignal} signal
 */
export function auditPage(app, signal) {
  const text = t().audit;
  const actions = h("div", { class: "page-actions" });
  return h("main", { class: "page" },
    h("div", { class: "page-title" },
      h("div", {}, h("h1", {}, t().shell.audit), h("p", { class: "muted" }, text.lead)), actions),
    app.status.audit ? explorer(app, actions, signal) : note("hint", text.unavailable));
}

/**
 * The filters and their results. The filter lives in the URL and nowhere else.
 * @param {App} app
 * @param {HTMLElement} actions where its buttons go
 * @param {AbortSignal} lifetime
 */
function explorer(app, actions, lifetime) {
  const text = t().audit;
  const download = h("a", { id: "export", class: "button", download: true }, icon("download"), text.export);
  const live = h("button", { id: "live", class: "button", "aria-pressed": "true" }, text.live);

  // The address holds the session's key, which changes with each sign-in.
  const updateExportLink = () => (download.href = app.api.url("audit/export", toQuery(filterFromURL())));
  download.addEventListener("click", updateExportLink);

  /** @param {AuditRecord} record */
  const allow = (record) => {
    app.open("policy");
    app.editor.allow(record.domain ?? "", record);
  };
  /** @type {import("./results.js").Actions["zoom"]} */
  const zoom = (since, until) => {
    history.pushState(null, "", toURL({ ...filterFromURL(), since: toUTC(since), until: toUTC(until) }));
    app.render();
  };
  const editable = Boolean(app.status.policy_file);
  const results = new Results(app.api, { allow: editable ? allow : undefined, zoom, reload: () => load() });

  const load = latest((signal) => {
    const query = toQuery(filterFromURL());
    updateExportLink();
    live.hidden = "until" in query;
    return results.show(query, signal);
  }, (error) => results.fail(error), lifetime);

  live.addEventListener("click", () => {
    results.live = !results.live;
    results.updateStream();
    live.setAttribute("aria-pressed", String(results.live));
  });
  document.addEventListener("visibilitychange", () => results.updateStream(), { signal: lifetime });
  const filters = filterBar(filterFromURL(), (change) => {
    if (lifetime.aborted) return;
    history.replaceState(null, "", toURL({ ...filterFromURL(), ...change }));
    load();
  });
  fill(actions, live, download);
  load();
  return h("div", { class: "stack" }, filters, results.element);
}
