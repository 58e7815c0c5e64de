// Runs the manual's code blocks against the built package. CONTRIBUTING.md describes their tags, and .ci/docs.sh runs this.
import { existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { afterAll, describe, expect, test } from "vitest";
import { type Block, blocksOf, matches, PAGES, read } from "./pages.ts";
import {
  CAUGHT,
  isScript,
  moduleScriptOf,
  NEXT_BLOCK,
  type Program,
  programsOf,
  sourceOf,
  typeChecker,
} from "./programs.ts";
import { makeProject, type Outcome, run } from "./project.ts";
import { problemsIn } from "./shell.ts";

const REQUIRED = process.env.WARPWEFT_REQUIRE?.split(",") ?? [];
const project = makeProject();
afterAll(() => rmSync(project, { recursive: true }));

const pages = (process.env.WARPWEFT_TEST_PAGES?.match(/\S+/g) ?? PAGES).map((page) => {
  const folder = join(project, basename(page, ".md"));
  mkdirSync(folder);
  const blocks = blocksOf(read(page), page);
  for (const { file, text } of blocks) if (file) writeFileSync(join(folder, file), text, { flag: "wx" });
  return { page, folder, programs: programsOf(blocks, page) };
});

const typed = new Map<Program, string>();
for (const { folder, programs } of pages) {
  for (const program of programs.filter(([first]) => isScript(first) || first.language === "html")) {
    const [first] = program;
    typed.set(program, join(folder, `line-${first.line}.${first.language === "ts" ? "ts" : "js"}`));
    writeFileSync(typed.get(program)!, isScript(first) ? sourceOf(program) : moduleScriptOf(first));
  }
}
const typeErrorsIn = typeChecker([...typed.values()], project);

function stdoutOf({ status, stdout, stderr }: Outcome): string {
  expect(status, stdout + stderr).toBe(0);
  return stdout;
}

function expectOutput(actual: string, stated: string | undefined, where: string): void {
  if (stated !== undefined && !matches(actual, stated)) expect(actual, where).toBe(stated);
}

async function runScript(program: Program, folder: string): Promise<void> {
  const file = `main.${program[0].language}`;
  const path = join(folder, file);
  const saved = existsSync(path) ? readFileSync(path) : undefined;
  writeFileSync(path, sourceOf(program));
  const loader = file.endsWith(".ts") ? ["--import", "tsx"] : [];
  const outcome = await run(folder, process.execPath, ...loader, file);
  if (saved) writeFileSync(path, saved);
  else rmSync(path);
  const outputs = stdoutOf(outcome).split(NEXT_BLOCK);
  expect(outputs.length, "the blocks that ran").toBe(program.length);
  for (const [n, { line, throws, output }] of program.entries()) {
    const [printed, code] = outputs[n].split(CAUGHT);
    expect(code, `what the block at line ${line} throws\n${printed}\n`).toBe(throws);
    expectOutput(printed, output, `what the block at line ${line} prints`);
  }
}

/** A command's stated output includes standard error, and it must succeed unless `echo $?` follows. */
async function runCommands({ text }: Block, folder: string): Promise<void> {
  expect(text).toMatch(/^\$ /);
  const steps = text.split(/^\$ /m).map((step) => step.split(/\n(.*)/s));
  let last: Outcome["status"] = 0;
  for (const [n, [command, stated]] of [...steps.entries()].slice(1)) {
    const { status, stdout } = await run(folder, "bash", "-c", `exec 2>&1; (exit ${last}); ${command}`);
    if (steps[n + 1]?.[0] !== "echo $?") expect(status, `${command}\n${stdout}`).toBe(0);
    expectOutput(stdout, stated, command);
    last = status;
  }
}

async function check(program: Program, folder: string): Promise<void> {
  const [first] = program;
  if (isScript(first)) return runScript(program, folder);
  if (first.language === "console") return runCommands(first, folder);
  if (first.language === "json") return void JSON.parse(first.text);
  if (first.language === "sh") return expect(await problemsIn(first.text)).toEqual([]);
  expectOutput(stdoutOf(await run(folder, "/usr/bin/python3", "-c", first.text)), first.output, "what Python prints");
}

for (const { page, folder, programs } of pages.filter(({ programs }) => programs.length > 0)) {
  // Pages run side by side, and the blocks of one in order, as later ones may read what earlier ones wrote.
  describe(page, { concurrent: true }, () => {
    for (const program of programs) {
      const [{ line, language }] = program;
      test(`line ${line}, ${language}`, { concurrent: false }, async ({ skip }) => {
        const file = typed.get(program);
        if (file) expect(typeErrorsIn(file)).toEqual([]);
        if (language === "html") skip("only type-checked, as it needs a browser");
        const missing = program.find(({ needs }) => needs && !REQUIRED.includes(needs));
        if (missing) {
          if (language === "console") expect(await problemsIn(commandsOf(missing))).toEqual([]);
          skip(`${file ? "only type-checked" : "not run"}, as WARPWEFT_REQUIRE does not name ${missing.needs}`);
        }
        await check(program, folder);
      });
    }
  });
}

function commandsOf({ text }: Block): string {
  return text.match(/(?<=^\$ ).*/gm)?.join("\n") ?? "";
}
