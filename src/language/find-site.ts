// Finds a span of a function's text in the program's files. A function does not say where it stands.
import { hasNode } from "../core/platform.ts";
import type { Found, Site } from "../core/source.ts";
import type { Origin } from "./origin.ts";
import { type Frame, openFile, type ProgramFile } from "./program-files.ts";

/** What transpilers put before an imported name. */
const MODULE_NAME = /\b(?:__vi\w+__|import_\w+|\w+_js_\d+)\./g;
/** Comments, coverage counters, and what is added to imports. */
const NOISE = /\/\/.*|\/\*[\s\S]*?\*\/|cov_\w+\(\)\.[sfb][[\]\d]+\+\+|\(0, ?(?=[\w$]+\.)/;
/** A token leaves out the punctuation that transpilers choose for themselves. */
const TOKEN = new RegExp(`${NOISE.source}|${MODULE_NAME.source}|([\\w$]+|[^\\s;,(){}'"!])`, "g");
/** So many tokens on each side of the site are looked for, out of so many characters. */
const [TOKENS_COMPARED, CHARACTERS_READ] = [32, 2000];
/** Of those, the share that must be found, and the share at which no other file is tried. */
const [ENOUGH, PLENTY] = [0.7, 0.9];
/** What a token costs that only the file has, such as one of a type, and one that only the function has. */
const [ADDED, MISSING] = [0.25, 0.5];
/** A larger file is a bundle, which is not transpiled as it loads. */
const MOST_CHARACTERS_COMPARED = 500_000;

const tokensOf = (text: string): RegExpExecArray[] => [...text.matchAll(TOKEN)].filter((match) => match[1]);
const wordsOf = (text: string): string[] => tokensOf(text).map(([word]) => word);

/** esbuild numbers a name that hides another: `x` becomes `x2`. */
const isSame = (word: string, written: string): boolean =>
  word === written || (word.startsWith(written) && /^\d+$/.test(word.slice(written.length)) && /^\D/.test(word));

/** For each place in `words`, how well `wanted` fits what starts there. */
function fits(wanted: readonly string[], words: readonly string[]): Float32Array {
  let rest = new Float32Array(words.length + 1);
  for (const word of wanted.toReversed()) {
    const scores = new Float32Array(rest.length);
    for (let at = words.length - 1; at >= 0; at--) {
      const paired = rest[at + 1] + (isSame(word, words[at]) ? 1 : -MISSING);
      scores[at] = Math.max(0, paired, rest[at] - MISSING, scores[at + 1] - ADDED);
    }
    rest = scores;
  }
  return rest;
}

/** Of equally good places, the first after the call wins, and else the last before it. */
const offsetOfCall = (file: ProgramFile, call: Frame): number => (file.path === call.file ? file.offsetOf(call) : 0);

/** Where each word, sign or whole bracket of an expression ends, up to the expression's own end. */
function endsOfParts(text: string): number[] {
  const ends: number[] = [];
  let depth = 0;
  for (const { 0: part, index } of text.matchAll(/[\w$]+|[^\s!]/g)) {
    depth += Number("([{".includes(part)) - Number(")]}".includes(part));
    if (depth < 0 || (depth === 0 && part === ";")) break;
    if (depth === 0) ends.push(index + part.length);
  }
  return ends;
}

/** The signs that an expression may start with and that are no token. */
const OPENING = /[({!'"]/;

/** The site as the user wrote it at this place, where it is taken to have as many parts. */
function writtenAt({ source, start, end }: Site, frame: Frame): Found {
  const file = openFile(frame.file);
  let at = file?.offsetOf(frame) ?? 0;
  if (!file || at >= file.text.length) return frame;
  const { text } = file;
  const own = source.text
    .slice(start, Math.min(end, start + CHARACTERS_READ))
    .replace(/\(0, ?([\w$.]+)\)/g, "$1")
    .replace(MODULE_NAME, "");
  const openingsAt = (within: string, from: number): number =>
    OPENING.test(within[from] ?? "") ? 1 + openingsAt(within, from + 1) : 0;
  while (openingsAt(text, at) < openingsAt(own, 0) && OPENING.test(text[at - 1] ?? "")) at--;
  const ends = endsOfParts(text.slice(at, at + CHARACTERS_READ)).slice(0, endsOfParts(own).length);
  return { ...frame, written: { text, start: at, end: at + (ends.at(-1) ?? 1) } };
}

/** SWC may map a site's first character to the bracket that ends the statement before. No site starts with one. */
function originalAt(file: ProgramFile, offset: number): Frame | undefined {
  const frame = file.original(file.frameAt(offset));
  const source = frame && openFile(frame.file);
  const isEnd = source && /[)\]}]/.test(source.text.charAt(source.offsetOf(frame)));
  return isEnd ? file.original(file.frameAt(offset + 1)) : frame;
}

/** Where the code that runs is on the disk, it has the function's very text. */
function findExactly(site: Site, call: Frame): Found | undefined {
  const { text } = site.source;
  for (const file of openFile(call.file)?.withImports() ?? []) {
    const from = offsetOfCall(file, call);
    const next = file.text.indexOf(text, from);
    const at = next >= 0 ? next : file.text.lastIndexOf(text, from);
    if (at < 0) continue;
    const [original, head] = [originalAt(file, at + site.start), originalAt(file, at)];
    // A map may give one place for a whole function or line, and what stands there is then not the site.
    const isCoarse = original?.line === head?.line && original?.column === head?.column && site.start > 0;
    return original && !isCoarse ? writtenAt(site, original) : (original ?? file.frameAt(at + site.start));
  }
  return undefined;
}

/** Where code is transpiled as it loads, only the user's own text is on the disk, and it reads nearly the same. */
function findAlike(site: Site, call: Frame): Found | undefined {
  const [{ text }, start] = [site.source, site.start];
  const before = wordsOf(text.slice(Math.max(0, start - CHARACTERS_READ), start)).slice(-TOKENS_COMPARED);
  const after = wordsOf(text.slice(start, start + CHARACTERS_READ)).slice(0, TOKENS_COMPARED);
  const count = before.length + after.length;
  let best: { score: number; file: ProgramFile; offset: number } | undefined;
  for (const file of openFile(call.file)?.withImports() ?? []) {
    if (file.text.length > MOST_CHARACTERS_COMPARED) continue;
    const [tokens, from] = [tokensOf(file.text), offsetOfCall(file, call)];
    const words = tokens.map(([word]) => word);
    const [ahead, behind] = [fits(after, words), fits(before.toReversed(), words.toReversed())];
    for (const [at, { index: offset }] of tokens.entries()) {
      // Types may stand between the site and what is before it, so its own first token decides.
      const score = ahead[at] + behind[words.length - at] - (isSame(after[0] ?? "", words[at]) ? 0 : MISSING);
      const isNearer = best?.file === file && best.offset < from && score === best.score;
      if (score > (best?.score ?? ENOUGH * count) || isNearer) best = { score, file, offset };
    }
    if (best && best.score >= PLENTY * count) break;
  }
  return best && writtenAt(site, best.file.frameAt(best.offset));
}

/** Looks in the file of a call that was given the site's function, and in the files which that one imports. */
export function findSite(site: Site, call: Origin): Found | undefined {
  if (!hasNode || !call) return undefined;
  const { shown, running } = call;
  // With one name for both, the file is the user's text, and only the mapped line is a line of it.
  const isTranspiled = shown.file === running.file && /\.[cm]?tsx?$/.test(shown.file);
  const exact = isTranspiled ? undefined : findExactly(site, shown.file === running.file ? shown : running);
  return exact ?? findAlike(site, shown);
}
