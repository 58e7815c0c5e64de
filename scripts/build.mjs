// node scripts/build.mjs [FOLDER] [--no-types]
// Builds the package into FOLDER, by default dist: ES modules, the same as CommonJS in cjs/ for Jest, and one set of types.
import { createHash } from "node:crypto";
import { mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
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
  // These two are apart from the core, as the `browser` field replaces them.
  platform: /^core\/platform\.ts/,
  system: /^drivers\/system\.ts/,
  core: /^(core|language|runtime)\//,
  algorithms: /^algorithms\//,
  // With all that GPUs share with processors, so that they load no vectoriser.
  compiler:
    /^(compiler\/(compile|pass|pipelines|targets\/common)\.ts|(drivers\/shared|codegen\/lower)\/|ir\/passes\/confine-exits)/,
  // After the compiler, whose passes it shares: a chunk that nothing else imports is one that bundlers drop whole.
  gradients: /^gradients\//,
  // The tuner needs Node's files.
  vectoriser: /^(compiler\/targets\/processor\.ts|drivers\/processor\/(?!tuner\.ts))/,
  // These need Node, so nothing that a page loads may go into them.
  cache: /^drivers\/native\/(cache|artifact-cache)\.ts/,
  host: /^drivers\/native\/(ffi|libraries|packages|pin|processor)\.ts/,
  "gpu-probes": /^drivers\/(cuda|hip|opencl)\/index\.ts/,
};

const EXTERNAL = [/^node:/, ...Object.keys({ ...manifest.dependencies, ...manifest.peerDependencies })];

const pathInSource = (file) => relative(join(root, "src"), file).replaceAll("\\", "/");

/** Tells this build's cached code from another's. */
function digestOfSources() {
  const hash = createHash("sha256");
  const files = readdirSync(join(root, "src"), { recursive: true }).filter((file) => file.endsWith(".ts"));
  for (const file of files.sort()) hash.update(readFileSync(join(root, "src", file)));
  return hash.digest("hex");
}

/** One character beyond Latin-1 makes V8 hold a whole file in 16 bits, and read it more slowly. */
const asciiOnly = {
  name: "ascii-only",
  generateBundle(_, chunks) {
    const spell = (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;
    for (const chunk of Object.values(chunks)) chunk.code = chunk.code.replace(/[\x80-\uffff]/g, spell);
  },
};

/** Only the command line shows what each pass does, so a page's bundler may drop those texts. */
const summariesInNode = {
  name: "summaries-in-node",
  transform(code, id) {
    if (pathInSource(id) !== "compiler/pipelines.ts") return null;
    const guarded = code.replace(/\b(?:optional|required)\(\s*"[\w-]+",/g, "$& hasNode &&");
    return `import { hasNode } from "../core/platform.ts";${guarded}`;
  },
};

/**
 * How drivers/system.ts loads the back ends for `openDeviceSync`. Requiring them as ES modules fails while an `import()`
 * of one is under way, and under tsx brings a second core. So they are there once more, as a function of the core.
 */
const LOAD_STATIC = {
  cjs: 'function WARPWEFT_LOAD_STATIC() { return require("../drivers/static-system.js"); }',
  esm: `import * as coreChunk from "./core.js";
let staticSystem;
function WARPWEFT_LOAD_STATIC() {
  return (staticSystem ??= process.getBuiltinModule("node:module").createRequire(import.meta.url)("./static.cjs")(coreChunk));
}`,
};

const loadStatic = (format) => ({
  name: "load-static",
  renderChunk: (code, { name }) => (name === "system" ? `${code}\n${LOAD_STATIC[format]}\n` : null),
});

async function bundleStatic() {
  const { output } = await build({
    input: join(dist, "chunks/static-system.js"),
    external: [...EXTERNAL, "./core.js"],
    platform: "node",
    write: false,
    output: { format: "cjs", codeSplitting: false, dynamicImportInCjs: false },
  });
  // The parentheses make V8 compile the function at once, and not read it twice.
  const body = output[0].code.replace(/require\("[^"]*core\.js"\)/, "coreChunk");
  write(
    "chunks/static.cjs",
    `"use strict";\nmodule.exports = (function (coreChunk, exports = {}) {\n${body}\nreturn exports;\n});\n`,
  );
}

function bundle(format, names, folder) {
  const groups = Object.entries(CHUNKS).map(([name, paths]) => ({ name, test: (id) => paths.test(pathInSource(id)) }));
  return build({
    cwd: root,
    input: Object.fromEntries(names.map((name) => [name, source(name)])),
    external: EXTERNAL,
    plugins: [asciiOnly, summariesInNode, loadStatic(format)],
    platform: format === "cjs" ? "node" : "neutral",
    preserveEntrySignatures: "strict",
    treeshake: { moduleSideEffects: false },
    transform: { target: "es2022", define: { WARPWEFT_BUILD: JSON.stringify(digestOfSources()) } },
    onwarn: (warning) => {
      throw new Error(warning.message);
    },
    output: {
      format,
      dir: folder,
      exports: "named",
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
    const path = `"${name.includes("/") ? ".." : "."}/cjs/${name}.js"`;
    const hasDefault = /^export default/m.test(readFileSync(source(name), "utf8"));
    const asDefault = hasDefault ? `import * as all from ${path};\nexport default all;\n` : "";
    write(`${name}.d.ts`, `export * from ${path};\n${asDefault}`);
  }
}

for (const name of ["chunks", "cjs"]) rmSync(join(dist, name), { recursive: true, force: true });
await Promise.all([
  bundle("esm", [...ENTRY_POINTS, "static", "cli/main", "drivers/no-system", "drivers/static-system"], dist).then(
    bundleStatic,
  ),
  bundle("cjs", [...ENTRY_POINTS, "drivers/static-system"], join(dist, "cjs")),
  values["no-types"] || writeTypes(),
]);
// These are inside, so that a page with no bundler need map only one package. Their licences ask for this in every copy.
const notices = ["acorn", "fflate"].map((name) => {
  const licence = readFileSync(new URL("../LICENSE", import.meta.resolve(name)), "utf8");
  return `This package contains ${name}.\n\n${licence}`;
});
write("NOTICE", notices.join("\n"));
write("cjs/package.json", '{ "type": "commonjs" }\n');
