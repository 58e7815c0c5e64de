// The checker of the manual must not let a block through unseen.
import { expect, test } from "vitest";
import { blocksOf, matches } from "./pages.ts";

const fenced = (tag, text = "x") => `\`\`\`${tag}\n${text}\n\`\`\`\n`;

test.each([
  ["no tag", fenced("")],
  ["an unknown tag", fenced("typescript")],
  ["a misspelt word", fenced("ts throw=overlap")],
  ["indented code", "    x\n"],
  ["output in a comment", fenced("ts", "console.log(1); // 2")],
  ["output of no program", fenced("sh") + fenced("text output")],
  ["two outputs", fenced("ts") + fenced("text output") + fenced("text output")],
])("a page is refused for %s", (_, markdown) => {
  expect(() => blocksOf(markdown, "page.md")).toThrow(/^page\.md:\d+: /);
});

test("a block in a list is found, with its output", () => {
  const markdown = `- item\n\n${fenced("ts throws=overlap").replace(/^/gm, "  ")}\n${fenced("text output", "y")}`;
  expect(blocksOf(markdown, "page.md")).toEqual([
    { line: 3, language: "ts", throws: "overlap", text: "x\n", output: "y\n" },
  ]);
});

test("stated output is the whole output, and only ... is a pattern", () => {
  expect(matches("[1.5]\nand\nmore \n", "[1.5]\n...")).toBe(true);
  expect(matches("[1.5] and more", "[1.5]")).toBe(false);
  expect(matches("125", "1.5")).toBe(false);
});
