import { readFileSync } from "node:fs";

const manifest = JSON.parse(readFileSync(new URL("package.json", import.meta.url), "utf8"));

export default {
  entryPoints: Object.keys(manifest.exports)
    .filter((path) => !path.endsWith(".json"))
    .map((path) => `src/${path}/index.ts`),
  tsconfig: "tsconfig.json",
  out: "out/api",
  readme: "none",
  disableSources: true,
  excludeInternal: true,
  excludeExternals: true,
  // `npm run typecheck` does that.
  skipErrorChecking: true,
  // Public types are built from private ones, which are not exported so that they may change.
  validation: { notDocumented: true, invalidLink: true, notExported: false },
  // Fields of anonymous types, which the comment on their owner covers.
  intentionallyNotDocumented: [
    ...["re", "im"].flatMap((part) => [`ComplexType.__type.${part}`, `ComplexType.fields.__type.${part}`]),
    ...["sin", "cos"].map((part) => `AccMath.sincos.__type.${part}`),
  ].map((name) => `index.${name}`),
  treatWarningsAsErrors: true,
};
