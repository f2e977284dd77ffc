// Colours Markdown and Rhai a line at a time. A state says what an earlier line left open.

/** @typedef {[kind: string, text: string]} Token A piece of a line. The kind of plain text is empty. */
/** @typedef {(line: string, state: string) => [Token[], string]} Language The state is empty at the top. */

/** A longer line stays plain, which bounds what any pattern can cost. */
const LONGEST = 2000;

const KEY = /(?<key>^\s*(?:- )?[\w.-]+(?=:(?:\s|$)))|(?<string>"[^"]*")|(?<comment>(?:^|\s)#.*)/g;
const PROSE =
  /(?<keyword>^#{1,6}\s.*)|(?<key>^\s*(?:[-*+>]|\d+[.)])(?=\s)|\[[^[\]]*\]\([^()]*\))|(?<string>`[^`]+`)|(?<number>\*\*[^*]+\*\*|\$ARGUMENTS\b)|(?<comment><!--.*?-->)/g;
const FENCE = /^\s*(`{3,}(?!.*`)|~{3,})/;
const WORDS =
  "as|break|catch|const|continue|do|else|export|fn|for|if|import|in|let|loop|private|return|switch|this|throw|try|until|while";
const CODE = new RegExp(
  String.raw`(?<keyword>\b(?:${WORDS})\b)|(?<number>\b(?:true|false|\d\w*(?:\.\d\w*)?)\b)|(?<key>\b\w+(?=\())`,
  "g",
);

/**
 * Cuts `text` at the matches of `pattern`, whose groups are named for their kinds.
 * @param {string} text
 * @param {RegExp} pattern
 */
function cut(text, pattern) {
  /** @type {Token[]} */
  const tokens = [];
  let done = 0;
  for (const match of text.length > LONGEST ? [] : text.matchAll(pattern)) {
    const kind = Object.entries(match.groups ?? {}).find(([, value]) => value)?.[0] ?? "";
    tokens.push(["", text.slice(done, match.index)], [kind, match[0]]);
    done = match.index + match[0].length;
  }
  tokens.push(["", text.slice(done)]);
  return tokens;
}

/**
 * Its states are `head` in the frontmatter, `body` after it, and an open code fence.
 * @type {Language}
 */
export function markdown(line, state) {
  const trimmed = line.trim();
  if (state === "" && trimmed === "") return [[["", line]], ""];
  if (trimmed === "---" && (state === "" || state === "head")) return [[["comment", line]], state ? "body" : "head"];
  if (state === "head") return [cut(line, KEY), state];
  const fence = line.length > LONGEST ? undefined : FENCE.exec(line)?.[1];
  if (state === "" || state === "body") return fence ? [[["comment", line]], fence] : [cut(line, PROSE), "body"];
  return fence === trimmed && fence.startsWith(state) ? [[["comment", line]], "body"] : [[["string", line]], state];
}

/**
 * Its state is an open quote, or a star for each open comment, since those nest.
 * @type {Language}
 */
export function rhai(line, state) {
  /** @type {Token[]} */
  const tokens = [];
  if (line.length > LONGEST) return [[["", line]], state];
  let done = 0;
  /** @param {number} end */
  const take = (end) => {
    const text = line.slice(done, end);
    if (state) tokens.push([state.startsWith("*") ? "comment" : "string", text]);
    else tokens.push(...cut(text, CODE));
    done = end;
  };
  const marks = /\/\/|\/\*|\*\/|["`'\\]/g;
  for (let match; (match = marks.exec(line)); ) {
    const [mark] = match;
    if (state === "") {
      if (mark === "*/" || mark === "\\") continue;
      take(match.index);
      if (mark === "//") return [[...tokens, ["comment", line.slice(done)]], ""];
      state = mark === "/*" ? "*" : mark;
    } else if (mark === state || (mark === "*/" && state.startsWith("*"))) {
      take(marks.lastIndex);
      state = state.slice(1);
    } else if (mark === "/*" && state.startsWith("*")) {
      state += "*";
    } else if (mark === "\\" && (state === '"' || state === "'")) {
      marks.lastIndex += 1;
    }
  }
  take(line.length);
  const endsWithLine = state === "'" || (state === '"' && !line.endsWith("\\"));
  return [tokens, endsWithLine ? "" : state];
}
