import type { Program } from "../nodes.ts";
import { someStatement } from "../walk.ts";
import { fuseMultiplyAdds } from "./fuse.ts";
import { removeProvenChecks } from "./prove-checks.ts";
import { simplify } from "./simplify.ts";
import { unrollShortLoops } from "./unroll.ts";

export interface OptimiseOptions {
  /** Some writable view may share bytes with another view. */
  readonly aliased: boolean;
  readonly hasFma: boolean;
  /** A loop stays one if writing it out would give more loads than this. */
  readonly mostUnrolledLoads?: number;
}

/** The passes that serve every compiled back end. */
export function optimise(program: Program, options: OptimiseOptions): Program {
  let body = simplify(program.body, options);
  if (someStatement(body, ({ kind }) => kind === "loop")) {
    body = simplify(unrollShortLoops(body, options.mostUnrolledLoads), options);
  }
  body = removeProvenChecks({ ...program, body });
  if (options.hasFma && program.math !== "exact") body = fuseMultiplyAdds(body);
  return { ...program, body };
}
