// The Python literals in which a file's header is written. Nothing is evaluated.
import { UsageError } from "../core/errors.ts";
import { show } from "../core/shapes.ts";

/** Lists and tuples are both arrays. */
export type Literal = string | number | boolean | Literal[] | Map<Literal, Literal>;

const MAX_DEPTH = 64;
const CLOSERS: Readonly<Record<string, string>> = { "(": ")", "[": "]", "{": "}" };
const ESCAPED: Readonly<Record<string, string>> = { n: "\n", r: "\r", t: "\t", "\\": "\\", "'": "'", '"': '"' };

export const badHeader = (problem: string): UsageError =>
  new UsageError("bad-npy-header", `The .npy file's header is damaged: ${problem}. Save the array again.`);

function unescaped(text: string): string {
  return text.replace(/\\(x[\da-fA-F]{2}|u[\da-fA-F]{4}|U00(?:0[\da-fA-F]|10)[\da-fA-F]{4}|.)/g, (whole, code) => {
    if (code.length > 1) return String.fromCodePoint(Number.parseInt(code.slice(1), 16));
    if (!ESCAPED[code]) throw badHeader(`a string has the unknown escape ${whole}`);
    return ESCAPED[code];
  });
}

export function parseLiteral(text: string): Literal {
  let position = 0;
  const take = (pattern: RegExp): RegExpExecArray | null => {
    while (/\s/.test(text.charAt(position))) position++;
    pattern.lastIndex = position;
    const match = pattern.exec(text);
    if (match) position = pattern.lastIndex;
    return match;
  };
  const takeMark = (mark: string): boolean => take(new RegExp(`\\${mark}`, "y")) !== null;
  const unexpected = (): UsageError =>
    badHeader(position < text.length ? `${show(text.slice(position).trimEnd())} cannot be read` : "it ends too soon");

  function items(opener: string, depth: number): Literal {
    if (depth > MAX_DEPTH) throw badHeader(`it is nested more than ${MAX_DEPTH} deep`);
    const [list, entries] = [[] as Literal[], new Map<Literal, Literal>()];
    for (let mayGoOn = true; !takeMark(CLOSERS[opener]); mayGoOn = takeMark(",")) {
      if (!mayGoOn) throw unexpected();
      const item = value(depth);
      if (opener !== "{") list.push(item);
      else if (takeMark(":")) entries.set(item, value(depth));
      else throw unexpected();
    }
    return opener === "{" ? entries : list;
  }

  function value(depth: number): Literal {
    const opener = take(/[([{]/y);
    if (opener) return items(opener[0], depth + 1);
    // Python 2 wrote u'name' and 3L.
    const string = take(/u?(?:'((?:[^'\\]|\\.)*)'|"((?:[^"\\]|\\.)*)")/y);
    if (string) return unescaped(string[1] ?? string[2]);
    const word = take(/(-?\d+)L?|True|False/y);
    if (!word) throw unexpected();
    return word[1] ? Number(word[1]) : word[0] === "True";
  }

  const whole = value(0);
  if (!take(/$/y)) throw unexpected();
  return whole;
}

/** A Python string literal. Control characters and lone surrogates are escaped, and other text stands as it is. */
export function quoted(text: string): string {
  const hex = (unit: string): string => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`;
  return `'${text.replace(/['\\]/g, "\\$&").replace(/[\p{Cc}\p{Cs}\u2028\u2029]/gu, hex)}'`;
}
