import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { findSite } from "../../src/language/find-site.ts";

test("a site is found where a source map starts it one column late", () => {
  const folder = mkdtempSync(join(tmpdir(), "warpweft-map-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const text = "(t)=>{t[0]=f(0),t[9]=f(9)}";
  // The second `t` maps to the bracket that ends line 2, and the `[` behind it to the start of line 3.
  const map = { version: 3, sources: ["user.ts"], names: [], mappings: "AAAA,gBACiB,CACf" };
  writeFileSync(join(folder, "user.ts"), "(values) => {\n  values[0] = f(0);\n  values[9] = f(9);\n}");
  writeFileSync(join(folder, "main.js"), `${text}\n//# sourceMappingURL=main.js.map\n`);
  writeFileSync(join(folder, "main.js.map"), JSON.stringify(map));

  const [call, start] = [{ file: join(folder, "main.js"), line: 1, column: 1 }, text.indexOf("t[9]")];
  const { line, written } = findSite({ source: { text }, start, end: start + 4 }, { shown: call, running: call });
  expect([line, written.text.slice(written.start, written.end)]).toEqual([3, "values[9]"]);
});
