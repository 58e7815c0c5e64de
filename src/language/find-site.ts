// Finds a span of a function's text in the program's files. A function does not say where it stands.
import type { Position, Site } from "../core/source.ts";
import type { Frame, Origin } from "./origin.ts";
import { ProgramFile } from "./program-files.ts";

/** The first groups are what transpilers add, drop or spell in their own way. The last is a token that they keep. */
const TOKEN =
  /\/\/.*|\/\*[\s\S]*?\*\/|cov_\w+\(\)\.[sfb][[\]\d]+\+\+|\(0, ?(?=[\w$]+\.)|(?:__vi\w+__|import_\w+)\.|([\w$]+|[^\s;,(){}'"!])/g;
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

/** For each place in `words`, how well `wanted` fits what starts there. */
function fits(wanted: readonly string[], words: readonly string[]): Float32Array {
  let rest = new Float32Array(words.length + 1);
  for (const word of wanted.toReversed()) {
    const scores = new Float32Array(rest.length);
    for (let at = words.length - 1; at >= 0; at--) {
      const paired = rest[at + 1] + (words[at] === word ? 1 : -MISSING);
      scores[at] = Math.max(0, paired, rest[at] - MISSING, scores[at + 1] - ADDED);
    }
    rest = scores;
  }
  return rest;
}

/** Of equally good places, the first after the call wins, and else the last before it. */
const offsetOfCall = (file: ProgramFile, call: Frame): number =>
  file.path === call.file ? file.offsetOf(call.line, call.column) : 0;

/** Where the code that runs is on the disk, it has the function's very text. */
function findExactly({ source: { text }, start }: Site, call: Frame): Position | undefined {
  for (const file of ProgramFile.open(call.file)?.withImports() ?? []) {
    const from = offsetOfCall(file, call);
    const next = file.text.indexOf(text, from);
    const at = next >= 0 ? next : file.text.lastIndexOf(text, from);
    if (at >= 0) return file.positionOf(at + start);
  }
  return undefined;
}

/** Where code is transpiled as it loads, only the user's own text is on the disk, and it reads nearly the same. */
function findAlike({ source: { text }, start }: Site, call: Frame): Position | undefined {
  const before = wordsOf(text.slice(Math.max(0, start - CHARACTERS_READ), start)).slice(-TOKENS_COMPARED);
  const after = wordsOf(text.slice(start, start + CHARACTERS_READ)).slice(0, TOKENS_COMPARED);
  const count = before.length + after.length;
  let best: { score: number; file: ProgramFile; offset: number } | undefined;
  for (const file of ProgramFile.open(call.file)?.withImports() ?? []) {
    if (file.text.length > MOST_CHARACTERS_COMPARED) continue;
    const [tokens, from] = [tokensOf(file.text), offsetOfCall(file, call)];
    const words = tokens.map(([word]) => word);
    const [ahead, behind] = [fits(after, words), fits(before.toReversed(), words.toReversed())];
    for (const [at, { index: offset }] of tokens.entries()) {
      // Types may stand between the site and what is before it, so its own first token decides.
      const score = ahead[at] + behind[words.length - at] - (words[at] === after[0] ? 0 : MISSING);
      const isNearer = best?.file === file && best.offset < from && score === best.score;
      if (score > (best?.score ?? ENOUGH * count) || isNearer) best = { score, file, offset };
    }
    if (best && best.score >= PLENTY * count) break;
  }
  return best?.file.positionOf(best.offset);
}

/** Looks in the file of a call that was given the site's function, and in the files which that one imports. */
export function findSite(site: Site, call: Origin): Position | undefined {
  if (!call) return undefined;
  const { shown, running } = call;
  // With one name for both, the file is the user's text, and only the mapped line is a line of it.
  const isTranspiled = shown.file === running.file && /\.[cm]?tsx?$/.test(shown.file);
  const exact = isTranspiled ? undefined : findExactly(site, shown.file === running.file ? shown : running);
  return exact ?? findAlike(site, shown);
}
