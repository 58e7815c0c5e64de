// Generated kernels through each setup that WARPWEFT_SETUPS names, with the IR validated after every pass.
import { expect, test } from "vitest";
import { fuzz } from "../fuzz/fuzz.ts";
import { chosenSetups, openStandalone } from "./standalone.ts";

const KERNELS = 6;

test.for(chosenSetups())(
  "$name agrees with debug",
  { timeout: 240_000 },
  async ({ name, setup, lacking }, { skip }) => {
    skip(Boolean(lacking), `needs ${lacking}`);
    const device = await openStandalone(setup);
    const { counts, failures } = await fuzz(1000 * name.length, KERNELS, [device]);
    await device.close();
    expect(failures).toEqual([]);
    expect(counts.agreed).toBeGreaterThan(KERNELS / 2);
  },
);
