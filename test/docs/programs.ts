// Joins the blocks of a page into programs, and type-checks them.
import ts from "typescript";
import type { Block } from "./pages.ts";

/** A block, and those that continue it. Any block that is no TypeScript or JavaScript stands alone. */
export type Program = readonly Block[];

export const isScript = ({ language }: Block): boolean => language === "ts" || language === "js";

export function programsOf(blocks: readonly Block[], page: string): Program[] {
  const programs: Block[][] = [];
  for (const block of blocks) {
    const program = block.continued ? programs.findLast(([first]) => isScript(first)) : undefined;
    if (block.continued && !program) throw new Error(`${page}:${block.line}: There is no program to continue.`);
    if (program) program.push(block);
    else programs.push([block]);
  }
  return programs;
}

/** A program prints one before each block's output, and the other before the code of an error that it caught. */
export const [NEXT_BLOCK, CAUGHT] = ["\u001e", "\u001f"];

const IMPORT = /^import [^;]*;/gm;
const write = (expression: string): string => `process.stdout.write(${expression});`;
const REPORT = write(`\`\${error.name}: \${error.message}${CAUGHT}\${error.code}\``);

/**
 * Each block is nested in the one before, so that it may declare a name again. Imports go to the end, where they
 * leave the first block's line numbers as the page shows them.
 */
export function sourceOf(program: Program): string {
  const imports = program.flatMap(({ text }) => text.match(IMPORT) ?? []);
  const bodies = program.map(({ text, throws }, n) => {
    const body = text.replace(IMPORT, (statement) => statement.replace(/[^\n]/g, ""));
    const guarded = throws ? `try { ${body}} catch (caught) { const error = Object(caught); ${REPORT} }\n` : body;
    return n === 0 ? guarded : `{ ${write(`"${NEXT_BLOCK}"`)}\n${guarded}`;
  });
  return [bodies.join(""), "}".repeat(program.length - 1), ...new Set(imports)].join("\n");
}

export function moduleScriptOf({ text }: Block): string {
  return [...text.matchAll(/<script type="module">(.*?)<\/script>/gs)].map(([, script]) => script).join("\n");
}

const IMPLICIT_ANY = [7006, 7031];

/** Checks all files at once, as most of the time goes into reading declarations. Gives a file's errors. */
export function typeChecker(files: readonly string[], folder: string): (file: string) => string[] {
  const program = ts.createProgram(files, {
    strict: true,
    target: ts.ScriptTarget.ES2022,
    module: ts.ModuleKind.NodeNext,
    lib: ["lib.es2023.d.ts", "lib.esnext.disposable.d.ts", "lib.dom.d.ts"],
    types: ["node"],
    typeRoots: [`${folder}/node_modules/@types`],
    allowJs: true,
    checkJs: true,
    allowImportingTsExtensions: true,
    skipLibCheck: true,
    noEmit: true,
  });
  return (file) => {
    const source = program.getSourceFile(file)!;
    return [...program.getSyntacticDiagnostics(source), ...program.getSemanticDiagnostics(source)]
      .filter(({ code }) => !(file.endsWith(".js") && IMPLICIT_ANY.includes(code)))
      .map(({ start = 0, messageText }) => {
        const line = source.text.split("\n")[source.getLineAndCharacterOfPosition(start).line];
        return `${line.trim()}\n${ts.flattenDiagnosticMessageText(messageText, "\n")}`;
      });
  };
}
