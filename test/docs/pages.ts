// The Markdown pages of the project, and the code blocks, links and headings in them.
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import MarkdownIt from "markdown-it";

export const ROOT = fileURLToPath(new URL("../..", import.meta.url));

export const PAGES = [
  "README.md",
  "CONTRIBUTING.md",
  ...readdirSync(join(ROOT, "docs"))
    .filter((name) => name.endsWith(".md"))
    .map((name) => `docs/${name}`),
];

export interface Block {
  readonly line: number;
  readonly language: string;
  readonly text: string;
  readonly continued?: string;
  readonly throws?: string;
  readonly file?: string;
  readonly needs?: string;
  /** The `text output` block that follows it. */
  output?: string;
}

const PROGRAM_WORDS = ["continued", "throws", "file", "needs"];
const WORDS: Record<string, readonly string[]> = {
  ts: PROGRAM_WORDS,
  js: PROGRAM_WORDS,
  python: ["needs"],
  console: ["needs"],
  sh: [],
  html: [],
  json: ["file"],
  text: ["output"],
};

export const read = (path: string): string => readFileSync(join(ROOT, path), "utf8");

const tokensOf = (markdown: string) => new MarkdownIt({ html: true }).parse(markdown, {});

/** Throws for a block that would go unchecked, as one with no tag or a misspelt one would. */
export function blocksOf(markdown: string, page: string): Block[] {
  const blocks: Block[] = [];
  for (const { type, info, content, map } of tokensOf(markdown)) {
    if (type !== "fence" && type !== "code_block") continue;
    const line = map![0] + 1;
    const refuse = (problem: string): never => {
      throw new Error(`${page}:${line}: ${problem} See CONTRIBUTING.md.`);
    };
    const [language, ...words] = info.trim().split(/\s+/);
    const known = WORDS[language] ?? refuse(`A code block needs one of the tags ${Object.keys(WORDS).join(", ")}.`);
    const settings = Object.fromEntries(words.map((word) => [word.split("=")[0], word.split("=")[1] ?? word]));
    for (const word of Object.keys(settings)) if (!known.includes(word)) refuse(`"${word}" cannot follow ${language}.`);
    if (/console\.log\(.*\/\//.test(content)) refuse("State what is printed in a `text output` block.");
    const last = blocks.at(-1);
    if (!settings.output) blocks.push({ line, language, text: content, ...settings });
    else if (last && /^(ts|js|python)$/.test(last.language) && last.output === undefined) last.output = content;
    else refuse("This output follows no program.");
  }
  return blocks.filter(({ language }) => language !== "text");
}

export const linksOf = (markdown: string): string[] =>
  tokensOf(markdown)
    .flatMap(({ children }) => children ?? [])
    .flatMap((token) => token.attrGet("href") ?? token.attrGet("src") ?? [])
    .map(String);

/** The anchors that GitHub gives a page's headings. */
export const anchorsOf = (markdown: string): string[] =>
  tokensOf(markdown)
    .filter((_, n, tokens) => tokens[n - 1]?.type === "heading_open")
    .map(({ content }) => content.toLowerCase().replace(/[^\p{L}\d _-]/gu, ""))
    .map((words) => words.replaceAll(" ", "-"));

/** Whether `actual` is what a page states, where `...` stands for anything. Spaces at the ends of lines do not count. */
export function matches(actual: string, stated: string): boolean {
  const tidy = (text: string): string => text.replace(/ +$/gm, "").trim();
  const parts = tidy(stated)
    .split("...")
    .map((part) => part.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"));
  return new RegExp(`^${parts.join(".*?")}$`, "s").test(tidy(actual));
}
