export interface Position {
  readonly file: string;
  readonly line: number;
}

/** The text of one function, and where the program defined it, as far as that is known. */
export interface Source {
  readonly text: string;
  readonly name: string;
  /** The call that defined it. A getter may find that only when an error asks. */
  readonly origin?: Position;
  /** Where a span of `text` is in the program's own files, if it can be found there. */
  find?(start: number, end: number): Position | undefined;
}

/** A span of a function's text. */
export interface Site {
  readonly source: Source;
  readonly start: number;
  readonly end: number;
}

const EXCERPT_WIDTH = 100;

/** The site's own text, on one line. */
export function textOf({ source, start, end }: Site): string {
  const text = source.text.slice(start, end).replace(/\s+/g, " ");
  return text.length > EXCERPT_WIDTH ? `${text.slice(0, EXCERPT_WIDTH)}...` : text;
}

/** Where the site is in the program's own files, as far as that is known. */
export function positionOf({ source, start, end }: Site): Position | undefined {
  const { origin, text } = source;
  const linesBefore = text.slice(0, start).split("\n").length - 1;
  return source.find?.(start, end) ?? (origin && { ...origin, line: origin.line + linesBefore });
}

/** Where the site is, then its line with carets under it. A long (minified) line is cut around the site. */
export function excerpt({ source, start, end }: Site): string {
  const before = source.text.slice(0, start).split("\n");
  let lead = before[before.length - 1].trimStart().replaceAll("\t", " ");
  if (lead.length > EXCERPT_WIDTH / 2) lead = `...${lead.slice(-EXCERPT_WIDTH / 2)}`;
  const rest = source.text.slice(start).split(/\r?\n/, 1)[0];
  const shown = rest.length > EXCERPT_WIDTH ? `${rest.slice(0, EXCERPT_WIDTH)}...` : rest;
  const carets = "^".repeat(Math.max(1, Math.min(end - start, rest.length, EXCERPT_WIDTH)));
  const at = positionOf({ source, start, end });
  const place = at ? `${at.file}:${at.line}` : `line ${before.length} of its text`;
  return `  in ${source.name} (${place})\n    ${lead}${shown}\n    ${" ".repeat(lead.length)}${carets}`;
}
