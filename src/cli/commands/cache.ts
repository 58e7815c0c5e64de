import { clearCache, describeCache } from "../../drivers/native/cache.ts";
import { WarpweftError } from "../../index.ts";
import { badCommand, type Command, JSON_FLAG, STATUS } from "../command.ts";
import { print, printJson, sizeOf } from "../terminal.ts";

export const cache: Command = {
  operand: "[clear]",
  summary: "Show the folder and the size of the compile cache, or empty it.",
  details: "Emptying it is safe while programs run. WARPWEFT_CACHE_DIR names another folder.",
  flags: JSON_FLAG,
  async run({ operand, json }) {
    if (operand !== undefined && operand !== "clear") throw badCommand(`cache takes "clear", and not "${operand}".`);
    const { folder, entries, bytes } = operand ? clearCache() : describeCache();
    if (operand && entries > 0) {
      throw new WarpweftError("cache-not-cleared", `${folder} is not empty yet. Check that you may write to it.`);
    }
    if (json) printJson({ folder: folder ?? null, entries, bytes });
    else if (folder) print(`${folder}: ${entries} ${entries === 1 ? "entry" : "entries"}, ${sizeOf(bytes)}`);
    else print("There is no cache, as this user has no home folder. WARPWEFT_CACHE_DIR can name one.");
    return STATUS.success;
  },
};
