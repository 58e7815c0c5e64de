// Builds the package if it is stale, and the programs that measure it.
import { execFileSync } from "node:child_process";
import { readdirSync, statSync } from "node:fs";
import { build, type Plugin } from "esbuild";
import { inOutput, inRoot } from "./paths.ts";

const changedAt = (path: string): number => statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? 0;

function buildPackageIfStale(): void {
  const sources = readdirSync(inRoot("src"), { recursive: true, encoding: "utf8" });
  const built = changedAt(inRoot("dist/index.js"));
  if (!sources.some((name) => /(?<!\.generated)\.(ts|c|h)$/.test(name) && changedAt(inRoot("src", name)) > built))
    return;
  console.error("Building the package.");
  execFileSync("npm", ["run", "--silent", "build"], { cwd: inRoot(), stdio: ["ignore", 2, 2] });
}

/** Leaves the package out of the bundle, so that it loads as it does for users. */
const importsOfPackage = (entry: string, standIn?: string): Plugin => ({
  name: "warpweft",
  setup(bundler) {
    bundler.onResolve({ filter: /^warpweft(\/.*)?$/ }, ({ path, importer }) => {
      if (path !== "warpweft") return { path, external: true };
      return standIn && importer !== standIn ? { path: standIn } : { path: entry, external: true };
    });
  },
});

/** Gives the options that Node needs to run the bundles. */
export async function bundle(fromSource: boolean): Promise<string[]> {
  if (!fromSource) buildPackageIfStale();
  const entry = fromSource ? inRoot("src/index.ts") : "warpweft";
  const common = { bundle: true, format: "esm", platform: "node", external: ["koffi"], logLevel: "warning" } as const;
  const one = (source: string, name: string, standIn?: string): Promise<unknown> =>
    build({
      ...common,
      external: [...common.external],
      entryPoints: [inRoot("bench", source)],
      outfile: inOutput(name),
      plugins: [importsOfPackage(entry, standIn)],
    });
  await Promise.all([
    one("measure.ts", "measure.js"),
    one("workloads/index.ts", "unchecked.js", inRoot("bench/unchecked.ts")),
  ]);
  return fromSource ? ["--import", import.meta.resolve("tsx")] : [];
}
