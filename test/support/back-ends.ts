import { test } from "vitest";
import { DeviceError, openDevice } from "warpweft";

/** `test`, for cases that need this back end. Where it is absent they skip, unless `WARPWEFT_REQUIRE` names it. */
export async function testWith(backEnd: string) {
  try {
    await (await openDevice(backEnd)).close();
    return test;
  } catch (error) {
    const isRequired = (process.env.WARPWEFT_REQUIRE ?? "").split(",").includes(backEnd);
    if (isRequired || !(error instanceof DeviceError)) throw error;
    console.log(`Skipping the cases that need ${backEnd}: ${error.message}`);
    return test.skip;
  }
}
