import { h } from "../lib/dom.js";

/** One group for each of `CLASSES`. */
const TOKENS =
  /(#.*)|("(?:[^"\\\n]|\\.)*"?)|(-?\b\d[\d.eE+-]*|\b(?:true|false|null)\b)|(^(?:query|subscription|fragment)\b|\.\.\. ?(?:on\b)?)|(\$\w+|\w+(?=:))/gm;
const CLASSES = ["comment", "string", "number", "keyword", "argument"];
const MAX_HIGHLIGHTED_CHARACTERS = 100_000;

/**
 * Colours GraphQL or JSON.
 * @param {string} source
 */
export function highlight(source) {
  if (source.length > MAX_HIGHLIGHTED_CHARACTERS) return [source];
  const parts = [];
  let end = 0;
  for (const match of source.matchAll(TOKENS)) {
    const kind = CLASSES[match.slice(1).findIndex((group) => group !== undefined)];
    parts.push(source.slice(end, match.index), h("span", { class: `token-${kind}` }, match[0]));
    end = match.index + match[0].length;
  }
  return [...parts, source.slice(end)];
}

/** @param {string} source */
export const codeBlock = (source) => h("pre", { class: "code", tabindex: 0 }, highlight(source));
