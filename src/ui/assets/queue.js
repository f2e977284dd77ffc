// Selecting candidates in the queue.

/** @param {string} rows A selector. */
function boxes(rows) {
  return [...document.querySelectorAll(`#picks ${rows} input`)].filter((it) => it instanceof HTMLInputElement);
}

document.addEventListener("click", ({ target }) => {
  const button = target instanceof Element ? target.closest("#picks button") : null;
  if (button?.id === "pick-ready") {
    const ready = boxes("[data-state=ready]");
    const checked = ready.some((box) => !box.checked);
    for (const box of ready) box.checked = checked;
  } else if (button && !boxes("[data-row]").some((box) => box.checked)) {
    // With nothing selected, a key decides on the row that it was pressed in.
    for (const box of boxes("[data-row]")) box.checked = box.closest("[data-row]")?.contains(document.activeElement) ?? false;
  }
});
