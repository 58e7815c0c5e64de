// What bundlers put in the place of system.ts, static-system.ts and core/platform.ts when they build for a browser.
export const hasNode = false;
export const system = undefined;
export const loadStatic = undefined;
