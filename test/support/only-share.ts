// A setup file, for tests that are no conformance cases.
import { beforeEach } from "vitest";
import { isInShare } from "./shares.ts";

beforeEach(({ task, skip }) => skip(!isInShare(task.name), "it is in another share"));
