import { listDevices } from "../../index.ts";
import { type Command, JSON_FLAG, STATUS } from "../command.ts";
import { columns, print, printJson, showProgress, sizeOf } from "../terminal.ts";

export const devices: Command = {
  summary: "List the devices here, and why each other back end has none.",
  details: "The first column is the name to give to openDevice() or WARPWEFT_DEVICE.",
  flags: JSON_FLAG,
  async run({ json }) {
    showProgress("Looking for devices");
    const listings = await listDevices();
    if (json) {
      printJson(listings.map((entry) => (entry.available ? { ...entry, features: [...entry.features] } : entry)));
      return STATUS.success;
    }
    const present = listings.flatMap((entry) =>
      entry.available
        ? [[entry.id, [entry.name, sizeOf(entry.memoryBytes), [...entry.features].join(" ")].join(", ")]]
        : [],
    );
    const absent = listings.flatMap((entry) =>
      entry.available ? [] : [[entry.backend, entry.reason.replaceAll("\n", " ")]],
    );
    print(`Available:\n${columns(present)}`);
    if (absent.length > 0) print(`\nNot available:\n${columns(absent)}`);
    return STATUS.success;
  },
};
