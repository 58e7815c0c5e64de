// Source text as a tree that knows how to make itself smaller.

export type Code = string | number | Part;

export interface Part {
  readonly pieces: readonly Code[];
  /** Parts with equal tags can stand in for each other. */
  readonly tag?: string;
  /** The least that could stand here. */
  readonly simplest?: string;
}

export const code = (texts: TemplateStringsArray, ...holes: Code[]): Part => ({
  pieces: texts.flatMap((text, n) => (n < holes.length ? [text, holes[n]] : [text])),
});

export const joined = (items: readonly Code[], separator = ""): Part => ({
  pieces: items.flatMap((item, n) => (n ? [separator, item] : [item])),
});

export const tagged = (tag: string | undefined, simplest: string, content: Code): Part => ({
  pieces: [content],
  tag,
  simplest,
});

export const textOf = (node: Code): string =>
  typeof node === "object" ? node.pieces.map(textOf).join("") : String(node);

export function indented(text: string): string {
  let depth = 0;
  const lines = text.split("\n").filter((line) => line.trim() !== "");
  return lines
    .map((line) => {
      if (line.startsWith("}")) depth--;
      const shown = "  ".repeat(Math.max(0, depth)) + line;
      if (line.endsWith("{")) depth++;
      return shown;
    })
    .join("\n");
}

function standIns(node: Code, tag: string): Part[] {
  if (typeof node !== "object") return [];
  return node.tag === tag ? [node] : node.pieces.flatMap((piece) => standIns(piece, tag));
}

/** Every tree that has one part replaced by a shorter one, outer and later parts first. */
export function* simplifications(node: Code): Generator<Code> {
  if (typeof node !== "object") return;
  const { pieces, tag, simplest } = node;
  if (simplest !== undefined && simplest.length < textOf(node).length) yield simplest;
  if (tag) yield* pieces.flatMap((piece) => standIns(piece, tag));
  for (let n = pieces.length - 1; n >= 0; n--) {
    for (const piece of simplifications(pieces[n])) yield { ...node, pieces: pieces.with(n, piece) };
  }
}
