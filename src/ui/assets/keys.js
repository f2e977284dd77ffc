// Keyboard review. A key presses whatever carries it in `data-key`; j and k otherwise walk the `data-row`s.

export function handleKeys() {
  document.addEventListener("keydown", (event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) {
      const form = document.querySelector("dialog[open] form");
      if (!(form instanceof HTMLFormElement)) return;
      event.preventDefault();
      form.requestSubmit();
    }
    const typing = document.activeElement?.matches("textarea, select, input:not([type=checkbox])");
    if (typing || event.ctrlKey || event.metaKey || event.altKey || document.querySelector("dialog[open]")) return;
    if (press(event.key)) event.preventDefault();
  });
}

/**
 * @param {string} key
 * @returns {boolean} Whether the key meant anything here.
 */
function press(key) {
  const row = document.activeElement?.closest("[data-row]");
  const selector = `[data-key="${CSS.escape(key)}"]`;
  const target = row?.querySelector(selector) ?? document.querySelector(`${selector}:not([data-row] *)`);
  if (target instanceof HTMLInputElement && target.type === "search") {
    target.select();
    target.focus();
  } else if (target instanceof HTMLElement) {
    target.click();
  } else if (key === "j" || key === "k") {
    const rows = [...document.querySelectorAll("[data-row]")];
    const next = row ? rows[rows.indexOf(row) + (key === "j" ? 1 : -1)] : rows[0];
    const stop = next?.querySelector("a, button");
    if (stop instanceof HTMLElement) stop.focus();
  } else if (key === "/") {
    location.assign("/skills#search");
  } else {
    return false;
  }
  return true;
}
