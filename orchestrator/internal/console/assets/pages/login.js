import { logIn } from "../api.js";
import { el, fill, form } from "../dom.js";
import { code, failure, field } from "../parts.js";

/** @import { Child } from "../dom.js" */
/** @import { Page } from "../types.js" */

/**
 * @param {() => Promise<void>} onLogin
 * @param {Child} why The reason for asking, if it is not the first time.
 * @returns {Page}
 */
export function loginPage(onLogin, why) {
  const outcome = el("div", "", why);
  const token = el("input", { type: "password", name: "token", autocomplete: "off", required: true });

  async function submit() {
    try {
      await logIn({ token: token.value.trim() });
    } catch (error) {
      return fill(outcome, failure("That token did not log you in", error));
    }
    await onLogin();
  }

  const content = el("div", "card login",
    el("h1", "", "Log in"),
    outcome,
    el("p", "muted", "Run ", code("sequester console"), " and open the link that it prints, or paste a token."),
    form("stack", submit, field("Token", token), el("button", "primary", "Log in")),
  );
  return { title: "Log in", content };
}
