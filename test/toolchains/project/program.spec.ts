import { test } from "vitest";
import { run } from "./src/program.js";

test("the program runs", run, 300_000);
