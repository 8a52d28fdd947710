import { ApiError, messageOf } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { field, note } from "../lib/widgets.js";
import { t } from "../text/language.js";

/**
 * Covers the page until the user has signed in.
 * @param {import("../lib/api.js").Api} api
 * @returns {Promise<void>}
 */
export function askForToken(api) {
  const text = t().signIn;
  const token = h("input", { id: "token", type: "password", required: true, autocomplete: "current-password" });
  const failure = h("div", { role: "alert" });
  const form = h("form", {},
    h("img", { src: "assets/logo.svg", alt: "", width: 44, height: 44 }),
    h("h1", {}, text.title),
    h("p", { class: "muted" }, text.help),
    field(text.token, token),
    failure,
    h("button", { class: "button primary" }, text.submit));
  const dialog = h("dialog", { class: "sign-in card", "aria-label": text.title }, form);
  // Escape closes a dialog, and nothing behind this one works without a session.
  dialog.addEventListener("close", () => dialog.isConnected && dialog.showModal());
  document.body.append(dialog);
  dialog.showModal();

  return new Promise((resolve) => {
    form.addEventListener("submit", async (event) => {
      event.preventDefault();
      try {
        await api.signIn(token.value);
        dialog.remove();
        resolve();
      } catch (error) {
        fill(failure, note("error", error instanceof ApiError && error.status === 401 ? text.wrong : messageOf(error)));
        token.select();
      }
    });
  });
}
