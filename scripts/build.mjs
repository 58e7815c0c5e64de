// node scripts/build.mjs [FOLDER] [--no-types]
// Builds the package into FOLDER, by default dist: ES modules, the same as CommonJS in cjs/, and one set of types.
import { mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join, relative, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { parseArgs } from "node:util";
import { build } from "rolldown";

const { values, positionals } = parseArgs({ allowPositionals: true, options: { "no-types": { type: "boolean" } } });
const root = fileURLToPath(new URL("..", import.meta.url));
const dist = resolve(positionals[0] ?? join(root, "dist"));
const manifest = JSON.parse(readFileSync(join(root, "package.json"), "utf8"));
const source = (name) => join(root, "src", `${name}.ts`);

/** `warpweft/x` in the manifest's `exports` is src/x/index.ts. */
const ENTRY_POINTS = Object.keys(manifest.exports)
  .filter((path) => !path.endsWith(".json"))
  .map((path) => (path === "." ? "index" : `${path.slice(2)}/index`));

/**
 * Node takes about a millisecond for each file, so what is always loaded together is one chunk. A chunk has all that
 * its modules import, less what the chunks above it have. The bundler divides the rest by who uses it.
 */
const CHUNKS = {
  // Apart from the core, as the `browser` field replaces the one and users' bundlers may drop the other.
  system: /^drivers\/system\.ts/,
  core: /^(core|language|runtime)\//,
  algorithms: /^algorithms\//,
  vectoriser: /^(codegen\/simd|drivers\/processor)\//,
};

const pathInSource = (file) => relative(join(root, "src"), file).replaceAll("\\", "/");

function bundle(format, names, folder) {
  const groups = Object.entries(CHUNKS).map(([name, paths]) => ({ name, test: (id) => paths.test(pathInSource(id)) }));
  return build({
    cwd: root,
    input: Object.fromEntries(names.map((name) => [name, source(name)])),
    external: /^[\w@][^\\]*$/,
    platform: format === "cjs" ? "node" : "neutral",
    preserveEntrySignatures: "allow-extension",
    treeshake: { moduleSideEffects: false },
    transform: { target: "es2022" },
    onwarn: (warning) => {
      throw new Error(warning.message);
    },
    output: {
      format,
      dir: folder,
      chunkFileNames: ({ name, facadeModuleId }) => {
        // Many a lazily loaded module is called index.ts, so its folder names it.
        const path = facadeModuleId && !(name in CHUNKS) ? pathInSource(facadeModuleId) : name;
        return `chunks/${path.replace(/^drivers.|(.index)?\.ts$/g, "").replace(/\W/g, "-")}.js`;
      },
      codeSplitting: { groups },
      comments: { jsdoc: false },
      minify: false,
      minifyInternalExports: false,
      dynamicImportInCjs: false,
    },
  });
}

function write(path, text) {
  mkdirSync(dirname(join(dist, path)), { recursive: true });
  writeFileSync(join(dist, path), text);
}

/** Only the files that an entry point reaches. They count as CommonJS, which both kinds of module can import. */
async function writeTypes() {
  const { default: ts } = await import("typescript");
  const { config } = ts.readConfigFile(join(root, "tsconfig.json"), ts.sys.readFile);
  const { options } = ts.parseJsonConfigFileContent(config, ts.sys, root);
  const emitting = { noEmit: false, noCheck: true, declaration: true, emitDeclarationOnly: true, stripInternal: true };
  const program = ts.createProgram(ENTRY_POINTS.map(source), { ...options, ...emitting });
  // A Set's iterator also meets what is added on the way.
  const reached = new Set(ENTRY_POINTS.map(source));
  for (const file of reached) {
    const { diagnostics } = program.emit(program.getSourceFile(file), (path, text) => {
      write(join("cjs", pathInSource(path)), text.replace(/("\.[\w./-]+)\.ts"/g, '$1.js"'));
      for (const { fileName } of ts.preProcessFile(text).importedFiles) {
        if (fileName.startsWith(".")) reached.add(resolve(dirname(file), fileName));
      }
    });
    if (diagnostics.length > 0) throw new Error(ts.formatDiagnostics(diagnostics, ts.createCompilerHost(options)));
  }
  for (const name of ENTRY_POINTS) {
    write(`${name}.d.ts`, `export * from "${name.includes("/") ? ".." : "."}/cjs/${name}.js";\n`);
  }
}

for (const name of ["chunks", "cjs"]) rmSync(join(dist, name), { recursive: true, force: true });
await Promise.all([
  bundle("esm", [...ENTRY_POINTS, "cli/main", "drivers/no-system"], dist),
  bundle("cjs", ENTRY_POINTS, join(dist, "cjs")),
  values["no-types"] || writeTypes(),
]);
write("cjs/package.json", '{ "type": "commonjs" }\n');
