// A text box with colours and line numbers: a real textarea, whose own text is clear, over a coloured copy.
// It takes no key for itself, so Tab leaves it, and undo, search and input methods are the browser's.

import { markdown, rhai } from "./syntax.js";

/** @typedef {{ text: string, before: string, after: string, row: HTMLElement }} Line With the states around it. */

/** Characters that take no room, or reorder others. The server's findings judge them; this only points. */
const UNSEEN = /([\p{Cf}\p{Zl}\p{Zp}]+)/u;

export class CodeBox {
  /** @type {Line[]} */
  #lines = [];
  #copy = document.createElement("div");
  #language;

  /** @param {HTMLTextAreaElement} area Alone in an element that has `data-language`. */
  constructor(area) {
    this.area = area;
    this.#language = area.parentElement?.dataset.language === "rhai" ? rhai : markdown;
    const sheet = Object.assign(document.createElement("div"), { className: "sheet" });
    Object.assign(this.#copy, { className: "copy", ariaHidden: "true" });
    area.replaceWith(sheet);
    sheet.append(this.#copy, area);
    area.addEventListener("input", () => this.#paint());
    this.#paint();
  }

  /** Draws the lines that changed, and those after them that are now inside or outside a comment or a fence. */
  #paint() {
    const [texts, old] = [this.area.value.split("\n"), this.#lines];
    const shift = old.length - texts.length;
    let from = 0;
    while (from < texts.length && texts[from] === old[from]?.text) from++;
    let same = texts.length;
    while (same > from && same + shift > from && texts[same - 1] === old[same - 1 + shift]?.text) same--;

    /** @type {Line[]} */
    const fresh = [];
    const rows = document.createDocumentFragment();
    let state = old[from - 1]?.after ?? "";
    let to = from;
    for (; to < texts.length && (to < same || old[to + shift]?.before !== state); to++) {
      const text = texts[to] ?? "";
      const [tokens, after] = this.#language(text, state);
      fresh.push({ text, before: state, after, row: rows.appendChild(rowOf(tokens)) });
      state = after;
    }
    for (const { row } of old.slice(from, to + shift)) row.remove();
    this.#copy.insertBefore(rows, old[to + shift]?.row ?? null);
    this.#lines = old.slice(0, from).concat(fresh, old.slice(to + shift));
    // The textarea may have scrolled for a new last line, before the copy made room for it.
    if (shift !== 0 || to === texts.length) this.#followCaret();
  }

  #followCaret() {
    if (document.activeElement !== this.area) return;
    const number = this.area.value.slice(0, this.area.selectionEnd).split("\n").length;
    this.area.scrollTop = 0;
    this.#lines[number - 1]?.row.scrollIntoView({ block: "nearest" });
  }

  /**
   * Puts the caret on a line, and brings that into view.
   * @param {number} number From 1.
   */
  goTo(number) {
    const index = Math.min(Math.max(number, 1), this.#lines.length) - 1;
    const start = this.#lines.slice(0, index).reduce((sum, { text }) => sum + text.length + 1, 0);
    const line = this.#lines[index];
    this.area.setSelectionRange(start, start);
    this.area.focus({ preventScroll: true });
    this.#copy.querySelector(".found")?.classList.remove("found");
    line?.row.classList.add("found");
    line?.row.scrollIntoView({ block: "center" });
  }
}

/** @param {import("./syntax.js").Token[]} tokens */
function rowOf(tokens) {
  const row = document.createElement("div");
  for (const [kind, text] of tokens) {
    text.split(UNSEEN).forEach((piece, index) => {
      const className = index % 2 ? "unseen-character" : kind;
      if (!piece) return;
      row.append(className ? Object.assign(document.createElement("span"), { className, textContent: piece }) : piece);
    });
  }
  return row;
}
