// Makes a text that matches a regular expression. The expression is an agent's, and could take forever to
// run, so it is only read. Nothing longer than one character is ever tested.

/** @typedef {{atom: string | Term[], least: number, most: number}} Term A character or a group, repeated. */

const MOST_CHARACTERS = 2000;
const ASCII = Array.from({ length: 95 }, (_, index) => String.fromCharCode(32 + index));
const CANDIDATES = [..."aA10", ...ASCII, ..."éÉαаא中\t\n"];
const TOKEN =
  /\[(?:\\.|[^\]\\])*\]|\\[pPu]\{[^}]*\}|\\u[\da-fA-F]{4}|\\x[\da-fA-F]{2}|\\.|\(\?(?::|P?<\w+>)|(?:[*+?]|\{\d+(?:,\d*)?\})\??|./gsu;
const QUANTIFIER = /^(?:[*+?]|\{(\d+)(,?)(\d*)\})/;
const ASSERTIONS = ["^", "$", "\\b", "\\A", "\\z"];

class Unsupported extends Error {}

/**
 * The shortest match that has `length` characters or more, as near as the pattern allows.
 * Undefined for a pattern with lookarounds, backreferences or flags.
 * @param {string} pattern
 * @param {number} length
 */
export function matchingText(pattern, length) {
  if (pattern.length > MOST_CHARACTERS || length > MOST_CHARACTERS) return undefined;
  try {
    const terms = sequence(pattern.match(TOKEN) ?? []);
    const shortest = write(terms, { spare: 0 });
    const text = write(terms, { spare: length - shortest.length });
    if (!pattern.endsWith("$")) return text.padEnd(length, "a");
    return pattern.startsWith("^") ? text : text.padStart(length, "a");
  } catch (error) {
    if (error instanceof Unsupported) return undefined;
    throw error;
  }
}

/**
 * Takes tokens up to the end of a group, and gives its first alternative.
 * @param {string[]} tokens
 * @returns {Term[]}
 */
function sequence(tokens) {
  /** @type {Term[]} */
  const terms = [];
  for (let token = tokens.shift(); token !== undefined && token !== ")"; token = tokens.shift()) {
    if (token === "|") {
      sequence(tokens);
      break;
    }
    if (ASSERTIONS.includes(token)) continue;
    if (QUANTIFIER.test(token) || /^\\[1-9k]/.test(token)) throw new Unsupported();
    const atom = token.startsWith("(") ? sequence(tokens) : character(token);
    terms.push({ atom, ...repeats(tokens) });
  }
  return terms;
}

/**
 * Takes a quantifier, if one is next.
 * @param {string[]} tokens
 */
function repeats(tokens) {
  const [quantifier, least, comma, most] = QUANTIFIER.exec(tokens[0] ?? "") ?? [];
  if (!quantifier) return { least: 1, most: 1 };
  tokens.shift();
  if (!least) return { least: quantifier === "+" ? 1 : 0, most: quantifier === "?" ? 1 : Infinity };
  return { least: Number(least), most: comma ? Number(most || Infinity) : Number(least) };
}

/** @param {string} token A literal, an escape or a class. */
function character(token) {
  if (token !== "." && [...token].length === 1) return token;
  // Unicode mode knows \p{…}, but refuses needless escapes such as \-.
  for (const flags of ["u", ""]) {
    try {
      const expression = new RegExp(`^${token}$`, flags);
      const found = [...CANDIDATES, ...token].find((candidate) => expression.test(candidate));
      if (found !== undefined) return found;
    } catch {
      // The next flags may do.
    }
  }
  throw new Unsupported();
}

/**
 * @param {Term[]} terms
 * @param {{spare: number}} budget How many characters to add to the shortest match.
 * @returns {string}
 */
function write(terms, budget) {
  let text = "";
  for (const { atom, least, most } of terms) {
    const unit = typeof atom === "string" ? atom : write(atom, least === 1 ? budget : { spare: 0 });
    const extra =
      unit && budget.spare > 0 ? Math.min(most - least, Math.ceil(budget.spare / unit.length)) : 0;
    const times = Math.max(least + extra, 0);
    budget.spare -= extra * unit.length;
    if (times > MOST_CHARACTERS || text.length + unit.length * times > 2 * MOST_CHARACTERS)
      throw new Unsupported();
    text += unit.repeat(times);
  }
  return text;
}
