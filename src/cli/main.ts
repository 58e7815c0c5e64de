#!/usr/bin/env node
import { runCommand } from "./dispatch.ts";

// A reader that has had enough, such as `head`, is no failure of ours.
process.stdout.on("error", (error: NodeJS.ErrnoException) => {
  if (error.code !== "EPIPE") throw error;
});

const status = await runCommand(process.argv.slice(2));
// A kernel that never ends would keep the process alive.
process.stdout.write("", () => process.exit(status));
