// The Write page: the clock on a request to the model, and the editor's saving.

import { CodeBox } from "./code-box.js";

for (const form of document.querySelectorAll("form.asks-model")) timeRequests(form);
const editor = document.getElementById("editor");
if (editor instanceof HTMLFormElement) runEditor(editor);

/** @param {Element} form */
function timeRequests(form) {
  const clock = form.querySelector("[role=timer]");
  form.addEventListener("submit", () => {
    if (form.ariaBusy === "true") return;
    const start = Date.now();
    const tick = () => {
      clock?.replaceChildren(`${String(Math.round((Date.now() - start) / 1000))} s`);
      setTimeout(() => form.ariaBusy === "true" && tick(), 250);
    };
    tick();
  });
}

/** @param {HTMLFormElement} form */
function runEditor(form) {
  const boxes = [...form.querySelectorAll("textarea")].map((area) => new CodeBox(area));
  const texts = () => boxes.map(({ area }) => area.value);
  // What is typed while a save is under way is not part of it.
  let [saved, sent] = [texts(), texts()];
  const isUnsaved = () => texts().some((text, index) => text !== saved[index]);
  const showUnsaved = () => document.getElementById("unsaved")?.toggleAttribute("hidden", !isUnsaved());

  form.addEventListener("input", showUnsaved);
  form.addEventListener("submit", () => {
    if (form.ariaBusy !== "true") sent = texts();
  });
  form.addEventListener("done", () => (saved = sent));
  form.addEventListener("answered", () => {
    const answer = form.querySelector("[data-saved]");
    if (!(answer instanceof HTMLElement)) return;
    answer.remove();
    for (const part of [...answer.children]) document.getElementById(part.id)?.replaceWith(part);
    history.replaceState(null, "", answer.dataset.saved);
    document.querySelector("#trial .result")?.replaceChildren();
    saved = sent;
    showUnsaved();
  });
  addEventListener("beforeunload", (event) => {
    if (isUnsaved()) event.preventDefault();
  });
  document.addEventListener("keydown", (event) => {
    if (!(event.ctrlKey || event.metaKey) || event.altKey || event.key.toLowerCase() !== "s") return;
    event.preventDefault();
    form.requestSubmit();
  });
  document.addEventListener("click", (event) => {
    const link = event.target instanceof Element ? event.target.closest("a[data-line]") : null;
    const box = boxes.find(({ area }) => `#${area.id}` === link?.getAttribute("href"));
    if (!box) return;
    event.preventDefault();
    box.goTo(Number(link?.getAttribute("data-line")));
  });
}
