// What every page does. Pages are drawn by the server, and ask for behaviour through attributes.

import { handleForms, showSavedNotice } from "./forms.js";
import { handleKeys } from "./keys.js";
import { followChanges } from "./live.js";

const root = document.documentElement;
root.dataset.theme = localStorage.getItem("theme") ?? "";

document.addEventListener("click", ({ target }) => {
  const button = target instanceof Element ? target.closest("button") : null;
  if (button?.id === "theme") {
    const isDark = root.dataset.theme
      ? root.dataset.theme === "dark"
      : matchMedia("(prefers-color-scheme: dark)").matches;
    root.dataset.theme = isDark ? "light" : "dark";
    localStorage.setItem("theme", root.dataset.theme);
  } else if (button?.dataset.opens) {
    const dialog = document.getElementById(button.dataset.opens);
    if (dialog instanceof HTMLDialogElement) dialog.showModal();
  } else if (button?.hasAttribute("data-closes")) {
    button.closest("dialog")?.close();
  }
});

handleForms();
handleKeys();
followChanges();
showSavedNotice();
