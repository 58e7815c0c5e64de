// The manual's lists against the source, and its links against the tree.
import { existsSync, readdirSync } from "node:fs";
import { join, posix } from "node:path";
import ts from "typescript";
import { expect, test } from "vitest";
import { anchorsOf, linksOf, PAGES, ROOT, read } from "./pages.ts";

const SOURCES = readdirSync(join(ROOT, "src"), { recursive: true, encoding: "utf8" })
  .filter((file) => file.endsWith(".ts") && !file.endsWith(".generated.ts"))
  .map((file) => ts.createSourceFile(file, read(`src/${file}`), ts.ScriptTarget.Latest, true));

const NODES: ts.Node[] = [];
const collect = (node: ts.Node): void => void (NODES.push(node), node.forEachChild(collect));
SOURCES.forEach(collect);

const CLASSES = ["UsageError", "CompileError", "KernelError", "DeviceError"];

const literalsIn = (node?: ts.Node): string[] => {
  if (node && ts.isConditionalExpression(node)) return [node.whenTrue, node.whenFalse].flatMap(literalsIn);
  return node && ts.isStringLiteral(node) && /^[a-z][a-z\d-]*$/.test(node.text) ? [node.text] : [];
};

/** Each literal that is given to an error class, to a parameter `code: string`, or to a property `code`. */
function codesInSource(): { code: string; givenTo: string }[] {
  const places = [...CLASSES, "WarpweftError"].map((name) => ({ name, index: 0 }));
  for (const node of NODES.filter(ts.isParameter).filter((one) => one.getText() === "code: string")) {
    const name = ts.getNameOfDeclaration(node.parent)?.getText();
    if (name) places.push({ name, index: node.parent.parameters.indexOf(node) });
  }
  return NODES.flatMap((node) => {
    if (ts.isPropertyAssignment(node) && node.name.getText() === "code") {
      return literalsIn(node.initializer).map((code) => ({ code, givenTo: "code" }));
    }
    if (!ts.isCallOrNewExpression(node)) return [];
    const callee = ts.isPropertyAccessExpression(node.expression) ? node.expression.name : node.expression;
    return places
      .filter(({ name }) => ts.isIdentifier(callee) && callee.text === name)
      .flatMap(({ name, index }) => literalsIn(node.arguments?.[index]).map((code) => ({ code, givenTo: name })));
  });
}

/** What stands in backticks in the first column of the tables. */
const rowNames = (markdown: string): string[] =>
  (markdown.match(/^\| `[^|]*/gm) ?? []).flatMap((cell) => [...cell.matchAll(/`(.+?)`/g)].map(([, name]) => name));

const lacking = (wanted: string[], present: string[]): string[] => [
  ...new Set(wanted.filter((name) => !present.includes(name))),
];

test("docs/errors.md lists the codes that the source has, under their classes", () => {
  const found = codesInSource();
  const codes = found.map(({ code }) => code);
  const page = read("docs/errors.md");
  expect.soft(lacking(codes, rowNames(page)), "codes without a row").toEqual([]);
  expect.soft(lacking(rowNames(page), codes), "rows without a code").toEqual([]);
  for (const name of CLASSES) {
    const section = page.split(/^## /m).find((text) => text.startsWith(name))!;
    const own = found.filter(({ givenTo }) => givenTo === name).map(({ code }) => code);
    expect.soft(lacking(own, rowNames(section)), `codes without a row under ${name}`).toEqual([]);
  }
});

test("docs/environment.md lists the variables that the source has", () => {
  const text = SOURCES.map((source) => source.text).join("\n");
  const listed = rowNames(read("docs/environment.md"));
  const definedByBuild = text.match(/(?<=declare const )WARPWEFT_\w+/g) ?? [];
  const named = lacking(text.match(/\bWARPWEFT_[A-Z\d_]+/g)!, definedByBuild);
  expect.soft(lacking(named, listed), "variables without a row").toEqual([]);
  expect.soft(lacking(listed, text.match(/\b[A-Z][A-Z\d_]+/g)!), "rows without a variable").toEqual([]);
});

test("every link leads to a file, and to a heading in it", () => {
  const broken = PAGES.flatMap((page) =>
    linksOf(read(page))
      .filter((link) => {
        if (/^https?:/.test(link)) return false;
        const [path, anchor] = link.split("#");
        const target = path ? posix.join(page, "..", path) : page;
        return !existsSync(join(ROOT, target)) || (anchor && !anchorsOf(read(target)).includes(anchor));
      })
      .map((link) => `${page}: ${link}`),
  );
  expect(broken).toEqual([]);
});

test("the README links every page", () => {
  expect(lacking(PAGES, ["README.md", ...linksOf(read("README.md"))])).toEqual([]);
});

test("no page holds what a merge has left", () => {
  expect(PAGES.filter((page) => /^<{7} /m.test(read(page)))).toEqual([]);
});
