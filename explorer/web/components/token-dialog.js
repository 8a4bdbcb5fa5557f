import { h } from "../lib/dom.js";
import { icon } from "./icons.js";

/**
 * @param {{ refused: boolean, optional?: boolean }} options An optional token may be empty, and Escape then settles nothing.
 * @returns {Promise<string>}
 */
export function askForToken({ refused, optional }) {
  return new Promise((resolve) => {
    const input = h("input", {
      type: "password",
      id: "token",
      required: !optional && !refused,
      autocomplete: "off",
      // A header can hold no control character.
      pattern: "\\P{Cc}*[^\\p{Cc}\\s]\\P{Cc}*",
      "aria-invalid": refused && "true",
    });
    const form = h(
      "form",
      {
        onsubmit(event) {
          event.preventDefault();
          dialog.remove();
          resolve(input.value.trim());
        },
      },
      h("div", { class: "state-icon" }, icon("key")),
      h("h2", { id: "token-title" }, optional ? "Use another token" : "This server needs a token"),
      h("p", {}, "Enter a JWT, or the server's ", h("code", {}, "--token"), ". It is kept until you close this tab."),
      h("label", { for: "token" }, "Token"),
      input,
      refused && h("p", { class: "error-text", role: "alert" }, "The server refused that token."),
      h("button", { class: "button primary" }, "Continue"),
    );
    /** @type {HTMLDialogElement} Where nothing works without the token, Escape does not dismiss it. */
    const dialog = h(
      "dialog",
      {
        class: "token-dialog",
        "aria-labelledby": "token-title",
        onclose: () => (optional ? dialog.remove() : dialog.isConnected && dialog.showModal()),
      },
      form,
    );
    document.body.append(dialog);
    dialog.showModal();
  });
}
