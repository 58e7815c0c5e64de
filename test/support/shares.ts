/** `WARPWEFT_TEST_SHARE=1,2/3` runs the first two of three fixed shares of the cases, into which their names sort them. */
export function isInShare(name: string): boolean {
  const [chosen, count] = (import.meta.env.WARPWEFT_TEST_SHARE || "1/1").split("/");
  const hash = [...name].reduce((sum, letter) => Math.imul(sum ^ letter.charCodeAt(0), 16777619), 0) >>> 8;
  return chosen.split(",").includes(String((hash % Number(count)) + 1));
}
