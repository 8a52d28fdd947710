import { auditPage } from "../audit/page.js";
import { fill, h } from "../lib/dom.js";
import { note } from "../lib/widgets.js";
import { Editor } from "../policy/editor.js";
import { policyPage } from "../policy/page.js";
import { t } from "../text/language.js";
import { header } from "./header.js";

/**
 * The two pages and what outlives them. A view is rebuilt whenever the page or
 * the language changes, and lets go of everything when its signal aborts; the
 * draft is not in a view, so it stays.
 */
export class App {
  /**
   * @param {HTMLElement} root
   * @param {import("../lib/api.js").Api} api
   * @param {Status} status
   */
  constructor(root, api, status) {
    this.root = root;
    this.api = api;
    this.status = status;
    this.editor = new Editor(api);
    this.view = new AbortController();
    // The audit page's filter, kept for the way back from the policy page.
    this.auditQuery = "";

    addEventListener("popstate", () => this.render());
    addEventListener("beforeunload", (event) => {
      if (this.editor.draft.changes().any) event.preventDefault();
    });
  }

  page() {
    return location.pathname.endsWith("/audit") ? "audit" : "policy";
  }

  /** @param {"policy" | "audit"} page */
  open(page) {
    if (page === this.page()) return;
    if (page === "policy") this.auditQuery = location.search;
    history.pushState(null, "", page === "audit" ? page + this.auditQuery : page);
    this.render();
    scrollTo(0, 0);
  }

  render() {
    this.view.abort();
    this.view = new AbortController();
    const { signal } = this.view;
    const page = this.page();

    document.title = `${t().shell[page]} · Hedgerow`;
    fill(this.root,
      header(this),
      this.status.observe && h("div", { class: "banner" }, note("warning", t().shell.observing)),
      page === "audit" ? auditPage(this, signal) : policyPage(this, signal),
      h("div", { id: "announcer", class: "visually-hidden", role: "status" }));

    const markUnsaved = () => this.root.classList.toggle("unsaved", this.editor.draft.changes().any);
    this.editor.addEventListener("change", markUnsaved, { signal });
  }

  async signOut() {
    if (this.editor.draft.changes().any && !confirm(t().shell.leave)) return;
    this.editor.draft.discard();
    await this.api.signOut();
    location.reload();
  }
}
