// The error for a name that has no value.
import { reachedFrom } from "../capture/identity.ts";
import { isStandardGlobal } from "../capture/scopes.ts";
import { Definition } from "../definition.ts";
import { openFile } from "../program-files.ts";
import { didYouMean } from "../spelling.ts";
import { writtenName } from "../syntax/toolchains.ts";
import type { Context } from "./context.ts";

const ADVICE = new Map([
  ["console", "A kernel has no console. Print with acc.print(...) instead."],
  ["arguments", "An arrow function has no arguments object. Use a rest parameter instead."],
]);
const DECLARED = /\b(?:const|let|var|function|class)\s+([\w$]+)|\bimport\s*\{([^}]*)/g;

/** V8 keeps no variable that nothing uses, so what a misspelt name was meant to be is looked for in the file. */
function namesInSight(cx: Context): string[] {
  const { uses, source } = cx.frame.definition;
  const names = [...uses.keys(), "Math", "Number", "BigInt", "Infinity", "NaN", "undefined"];
  for (let { scope } = cx; scope; scope = scope.parent) names.unshift(...scope.cells.keys());
  const file = source.find?.(0, 1)?.file;
  for (const [, one, list] of (file && openFile(file)?.text.matchAll(DECLARED)) || []) {
    names.push(...((one ?? list).match(/[\w$]+/g) ?? []));
  }
  return names;
}

function listFor({ uses, missing }: Definition): string {
  const listed = Array.from(uses.keys(), (key) => writtenName(key.split("\n")));
  return `uses: () => ({ ${[...new Set([...listed, ...missing])].join(", ")} })`;
}

/** `path` is the name with the members that follow it. */
export function refuseMissing(cx: Context, path: readonly string[]): never {
  const { definition } = cx.frame;
  const name = writtenName(path);
  const advice = ADVICE.get(name);
  if (advice) cx.fail("free-name", advice);
  if (definition.knowsScope ? name in globalThis : isStandardGlobal(name)) {
    const own = definition.knowsScope ? "" : ' If the name is your own, list it in uses or add "warpweft/plugin".';
    cx.fail(
      "free-name",
      `A kernel cannot use ${name}. Work out the value outside it, and keep that in a variable.${own}`,
    );
  }
  const start = `${name} is not defined inside ${definition.source.name}`;
  const guess = didYouMean(name, namesInSight(cx));
  definition.missing.add(name);
  const reached = [...reachedFrom(cx.kernel).keys()].filter((one) => one instanceof Definition);
  const lacking = reached.filter((one) => one.missing.size > 0 && one.knowsScope === definition.knowsScope);
  if (definition.knowsScope) {
    const others = new Set(lacking.flatMap(({ missing }) => [...missing].filter((one) => one !== name)));
    const more = others.size > 0 ? ` Also not defined: ${[...others].join(", ")}.` : "";
    const fix = guess || " Declare it before the launch, or pass it as an argument.";
    cx.fail("free-name", `${start}, or around it.${fix}${more}`);
  }

  const lists = lacking.map((one) =>
    one === cx.kernel
      ? `    ${listFor(one)} in the kernel's options`
      : `    helper(fn, { ${listFor(one)} }) around ${one.source.name}`,
  );
  return cx.fail(
    "free-name",
    `${start}.${guess} A function's outer names cannot be read here, as they can in Node. Do one of these:\n` +
      '  - Add the plugin from "warpweft/plugin" to your build, and let it see the files of these functions.\n' +
      `  - List the names:\n${[...new Set(lists)].join("\n")}`,
  );
}
