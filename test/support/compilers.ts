import * as fs from "node:fs";
import { join } from "node:path";

export const REAL = process.env.CC || "cc";

/** The start of a program, in which `attempt(queue)` gives "2,4,6". */
export const DOUBLE = `
  const double = ww.kernel([ww.view("i32")], (acc, x) => { for (const i of acc.elements(x.length)) x[i] *= 2; });
  const attempt = async (queue) => {
    const x = queue.device.from(Int32Array.of(1, 2, 3));
    queue.launch(double, { elements: 3 }, x);
    return (await queue.read(x)).join();
  };
  const show = (error) => error.name + " " + error.code;
`;

/** Makes compilers that log each run, and do what `script` says before they turn to the real one. */
export const compilersIn =
  (folder: string) =>
  (name: string, script = "") => {
    const path = join(folder, name);
    fs.writeFileSync(path, `#!/bin/sh\necho "$*" >> "$0.log"\n${script}\nexec ${REAL} "$@"\n`, { mode: 0o755 });
    const takeRuns = () => {
      const runs = fs.existsSync(`${path}.log`) ? fs.readFileSync(`${path}.log`, "utf8").trim().split("\n") : [];
      fs.rmSync(`${path}.log`, { force: true });
      return runs;
    };
    return { path, takeRuns };
  };
