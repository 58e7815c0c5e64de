// What can be checked of shell commands that are too slow to run, or that need what a test cannot have.
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { ROOT } from "./pages.ts";
import { MANIFEST, run } from "./project.ts";

const PATH = /(?<![\w/.-])(?:\.ci|bench|dist|docs|examples|playground|scripts|src|test)\/[\w./-]*/g;

function scriptsFor(line: string): object {
  const prefix = /--prefix (\S+)/.exec(line)?.[1];
  return (prefix ? JSON.parse(readFileSync(join(ROOT, prefix, "package.json"), "utf8")) : MANIFEST).scripts ?? {};
}

/** Bad syntax, and each script, file, variable, command or flag of this project that is named and does not exist. */
export async function problemsIn(script: string): Promise<string[]> {
  const problems = [(await run(ROOT, "bash", "-n", "-c", script)).stderr];
  for (const line of script.split("\n").map((text) => text.replace(/(^|\s)#.*/, ""))) {
    for (const [, name] of line.matchAll(/\bnpm (?:--prefix \S+ )?run (\w[\w:-]*)/g)) {
      if (!(name in scriptsFor(line))) problems.push(`There is no npm script ${name}.`);
    }
    for (const path of line.match(PATH) ?? []) {
      if (!existsSync(join(ROOT, path))) problems.push(`There is no file ${path}.`);
    }
    for (const name of line.match(/WARPWEFT_\w+/g) ?? []) {
      const { status } = await run(ROOT, "grep", "-rqw", "--exclude-dir=node_modules", name, "src", "test", ".ci");
      if (status !== 0) problems.push(`Nothing reads ${name}.`);
    }
    for (const [, command, rest] of line.matchAll(/\bnpx warpweft (\S+)([^|;&]*)/g)) {
      const help = await run(ROOT, process.execPath, MANIFEST.bin.warpweft, command, "--help");
      const unknown = (rest.match(/--[\w-]+/g) ?? []).filter((flag) => !help.stdout.includes(`${flag} `));
      problems.push(help.stderr, ...unknown.map((flag) => `warpweft ${command} has no ${flag}.`));
    }
  }
  return problems.filter(Boolean);
}
