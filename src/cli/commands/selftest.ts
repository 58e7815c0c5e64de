import { openDevice } from "../../index.ts";
import { CASES } from "../cases/index.ts";
import { type Command, JSON_FLAG, STATUS } from "../command.ts";
import { type Result, runCases } from "../selftest.ts";
import { indented, print, printJson, showProgress, sizeOf } from "../terminal.ts";
import { version } from "../version.ts";

function printResult({ name, status, reason }: Result): void {
  const label = { passed: "ok  ", failed: "FAIL", skipped: "skip" }[status];
  print(`${label} ${name}${reason ? `\n${indented(reason, 5)}` : ""}`);
}

export const selftest: Command = {
  operand: "[DEVICE]",
  summary: "Check a device against plain JavaScript.",
  details: "DEVICE is a name such as cpu or cuda:1. By default it is the one that openDevice() picks.",
  flags: JSON_FLAG,
  async run({ operand, json }) {
    showProgress("Opening the device");
    const device = await openDevice(operand);
    const { backend, name, warpSize, memoryBytes } = device;
    const setting = { warpweft: version(), node: process.version, platform: `${process.platform} ${process.arch}` };
    if (!json) {
      print(`warpweft ${setting.warpweft} on Node ${setting.node}, ${setting.platform}`);
      print(`${backend}: ${name}, ${sizeOf(memoryBytes)}, warps of ${warpSize}\n`);
    }
    let started = 0;
    const showNext = (): void => {
      if (started < CASES.length) showProgress(`[${started + 1}/${CASES.length}] ${CASES[started++].name}`);
    };
    showNext();
    const results = await runCases(device, CASES, (result) => {
      if (!json) printResult(result);
      showNext();
    });
    const [passed, failed, skipped] = ["passed", "failed", "skipped"].map(
      (wanted) => results.filter(({ status }) => status === wanted).length,
    );
    const described = { backend, name, memoryBytes, warpSize, features: [...device.features] };
    if (json) printJson({ ...setting, device: described, passed, failed, skipped, results });
    else print(`\n${passed} passed, ${failed} failed, ${skipped} skipped`);
    return failed > 0 ? STATUS.failed : STATUS.success;
  },
};
