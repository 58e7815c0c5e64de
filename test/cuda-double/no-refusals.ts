// Fails a test file in which the double refused a call, even one whose status the caller dropped.
import koffi from "koffi";
import { afterAll, expect } from "vitest";

const double = process.env.WARPWEFT_TEST_DOUBLE;
if (double) afterAll(() => expect(koffi.load(double).func("const char *doubleTakeRefusals()")()).toBe(""));
