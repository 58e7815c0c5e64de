// Builds the package if it is stale, and the programs that measure it.
import { execFile, execFileSync } from "node:child_process";
import { readdirSync, statSync } from "node:fs";
import { promisify } from "node:util";
import { build, type Plugin } from "esbuild";
import type { Settings } from "./options.ts";
import { inOutput, inRoot } from "./paths.ts";
import { LIBRARY_PEERS } from "./peers/index.ts";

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

export async function bundle(fromSource: boolean): Promise<void> {
  // The other steps of .ci/run are reading the package.
  if (!fromSource && !process.env.CI_HAS_BUILT) buildPackageIfStale();
  // By its path, since bench/rivals is a package of its own.
  const entry = inRoot(fromSource ? "src/index.ts" : "dist/index.js");
  const one = (source: string, outfile: string, standIn?: string): Promise<unknown> =>
    build({
      entryPoints: [inRoot("bench", source)],
      outfile,
      bundle: true,
      format: "esm",
      platform: "node",
      packages: "external",
      logLevel: "warning",
      plugins: [importsOfPackage(entry, standIn)],
    });
  await Promise.all([
    one("measure.ts", inOutput("measure.js")),
    one("workloads/index.ts", inOutput("unchecked.js"), inRoot("bench/unchecked.ts")),
    one("probes/in-process.ts", inOutput("probe.js")),
    one("programs/cold-start.ts", inOutput("cold-start.js")),
    // Beside their own node_modules.
    ...LIBRARY_PEERS.map((peer) => one(`rivals/${peer}.ts`, inRoot(`bench/rivals/dist/${peer}.js`))),
  ]);
}

/** Runs a bundle in a process of its own, and gives what it prints. */
export async function runBundle(
  name: string,
  request: object,
  { source, threads }: Pick<Settings, "source" | "threads">,
): Promise<string> {
  const loader = source ? ["--import", import.meta.resolve("tsx")] : [];
  const { stdout, stderr } = await promisify(execFile)(
    process.execPath,
    [...loader, inOutput(name), JSON.stringify(request)],
    {
      env: { ...process.env, OMP_NUM_THREADS: String(threads) },
    },
  );
  process.stderr.write(stderr);
  return stdout;
}
