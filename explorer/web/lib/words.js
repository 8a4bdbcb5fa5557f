// Finds a search's words in a text. The server does not say where it matched, so this follows its rules as far as a page can.

const WORD = /[\p{L}\p{N}\p{M}]+|\p{Extended_Pictographic}/gu;
const UNSPACED = /[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Hangul}\p{sc=Thai}\p{sc=Lao}\p{sc=Khmer}\p{sc=Myanmar}]/u;

/** @param {string} word */
const fold = (word) => word.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase().replaceAll("ß", "ss");

/**
 * Takes off the commonest English endings, so that "mountains" meets "mountain" and "running" meets "runs".
 * @param {string} word
 */
const stem = (word) =>
  word
    .replace(/(?<=...)(ie[sd]|y)$/, "i")
    .replace(/(?<=...)(ing|ed|(?<!s)s)$/, "")
    .replace(/(?<=...)e$/, "")
    .replace(/([^lsz])\1$/, "$1");

/**
 * @param {string} search
 * @param {{ prefix: boolean, stems: boolean }} rules
 * @returns {(text: string) => [start: number, end: number][]} It gives the matches in order. They do not overlap.
 */
export function wordFinder(search, { prefix, stems }) {
  // Every second part lies between quotes. A lone word is a phrase of one.
  const phrases = search.split(/["“”„«»]/).flatMap((part, i) => {
    const words = part.match(WORD) ?? [];
    return i % 2 === 1 && words.length > 0 ? [[...words]] : words.map((word) => [word]);
  });
  const unspaced = phrases.flat().filter((word) => UNSPACED.test(word));
  const wanted = phrases.map((words) => words.map(fold));

  /** @type {(found: string | undefined, word: string, isLast: boolean) => boolean} */
  const matches = (found, word, isLast) =>
    found !== undefined &&
    (found === word || (prefix && isLast && found.startsWith(word)) || (stems && stem(found) === stem(word)));

  return (text) => {
    const words = [...text.matchAll(WORD)];
    const folded = words.map(([word]) => fold(word));
    /** @type {[number, number][]} */
    const found = [];
    for (let at = 0; at < words.length; at++) {
      const phrase = wanted.find((terms) =>
        terms.every((term, i) => matches(folded[at + i], term, terms === wanted.at(-1) && i === terms.length - 1)),
      );
      const { 0: word, index } = words[at];
      const inside = unspaced.find((part) => word.includes(part));
      if (inside) found.push([index + word.indexOf(inside), index + word.indexOf(inside) + inside.length]);
      else if (phrase) {
        at += phrase.length - 1;
        found.push([index, words[at].index + words[at][0].length]);
      }
    }
    return found;
  };
}
