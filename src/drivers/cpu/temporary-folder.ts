import { mkdtempSync, rmSync } from "node:fs";
import { resolve } from "node:path";

const open = new Set<TemporaryFolder>();

function removeAll(): void {
  for (const folder of open) folder.remove();
}

/** A new, private folder, which goes when the process exits at the latest. */
export class TemporaryFolder {
  /** Absolute, as the working folder may change. */
  readonly path: string;

  constructor(parent: string) {
    this.path = mkdtempSync(resolve(parent, "warpweft-"));
    if (open.size === 0) process.on("exit", removeAll);
    open.add(this);
  }

  remove(): void {
    open.delete(this);
    if (open.size === 0) process.off("exit", removeAll);
    try {
      rmSync(this.path, { recursive: true, force: true });
    } catch {
      // A temporary folder that stays behind does no harm.
    }
  }
}
