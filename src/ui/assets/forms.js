// Posts forms without leaving the page, so that a refusal loses nothing that was typed.

import { refresh } from "./live.js";

const NOTICE_MS = 6000;
const dialog = /** @type {HTMLDialogElement} */ (document.getElementById("dialog"));

export function handleForms() {
  document.addEventListener("submit", (event) => {
    const form = event.target;
    if (!(form instanceof HTMLFormElement) || form.method !== "post") return;
    event.preventDefault();
    if (form.ariaBusy !== "true") void post(form, event.submitter);
  });
  // A filter applies as soon as it is chosen.
  document.addEventListener("change", ({ target }) => {
    if (target instanceof HTMLSelectElement && target.form?.method === "get") target.form.requestSubmit();
  });
  // A passphrase must not outlive its dialog.
  dialog.addEventListener("close", () => dialog.open || dialog.replaceChildren());
}

/**
 * @param {HTMLFormElement} form
 * @param {HTMLElement | null} button
 */
async function post(form, button) {
  const body = new URLSearchParams();
  new FormData(form, button).forEach((value, name) => typeof value === "string" && body.append(name, value));
  const action = button?.getAttribute("formaction") ?? form.getAttribute("action") ?? "";
  // Found now: the page may be drawn again meanwhile, which moves a `.result` that has an id to the new form.
  const result = form.querySelector(".result");
  form.ariaBusy = "true";
  try {
    await settle(form, result, await fetch(action, { method: "POST", body }));
  } catch {
    document.getElementById("offline")?.removeAttribute("hidden");
  } finally {
    form.ariaBusy = null;
  }
}

/**
 * Acts on the server's answer: see `Done` in route.rs.
 * @param {HTMLFormElement} form
 * @param {Element | null} result
 * @param {Response} response
 */
async function settle(form, result, response) {
  const text = await response.text();
  const isMarkup = response.headers.get("content-type")?.startsWith("text/html");
  const markup = isMarkup ? text : `<p class="notice bad">That failed (${String(response.status)}).</p>`;
  const to = response.headers.get("soul-location");
  result?.replaceChildren();
  if (to) {
    sessionStorage.setItem("notice", markup);
    form.dispatchEvent(new Event("done"));
    location.assign(to);
  } else if (to !== null) {
    dialog.close();
    showNotice(markup);
    await refresh(true);
  } else if (response.headers.has("soul-dialog")) {
    dialog.close();
    dialog.innerHTML = markup;
    dialog.showModal();
    // The focus may be at the end of a long preview, which is to be read from its start.
    dialog.scrollTop = 0;
  } else if (result) {
    result.innerHTML = markup;
    result.scrollIntoView({ block: "nearest" });
    form.dispatchEvent(new Event("answered"));
  } else {
    showNotice(markup);
  }
}

/** Shows what the action that led to this page did. */
export function showSavedNotice() {
  const markup = sessionStorage.getItem("notice");
  sessionStorage.removeItem("notice");
  if (markup) showNotice(markup);
}

/** @param {string} markup From the server, which has escaped it. */
function showNotice(markup) {
  const notice = document.createElement("div");
  notice.className = "toast";
  notice.innerHTML = markup;
  notice.addEventListener("click", () => notice.remove());
  document.getElementById("notices")?.append(notice);
  // What went wrong, or names a next step, stays until it is dismissed.
  if (!notice.querySelector(".bad, .hint")) setTimeout(() => notice.remove(), NOTICE_MS);
}
