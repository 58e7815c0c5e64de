import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";

/** The path in the variable, or else that of the first of the names on the PATH. */
export function findProgram(variable: string, ...names: string[]): string {
  const folders = (process.env.PATH ?? "").split(delimiter);
  const paths = names.flatMap((name) => folders.map((folder) => join(folder, name)));
  const found = process.env[variable] ?? paths.find(existsSync);
  if (!found) throw new Error(`These tests need ${names[0]}. Put it on the PATH, or name it in ${variable}.`);
  return found;
}

const WEBGPU_FLAGS = [
  "--enable-unsafe-webgpu",
  // SwiftShader would compile one store for each word of shared memory, which takes it many seconds.
  "--disable-dawn-features=use_vulkan_zero_initialize_workgroup_memory_extension",
];

export const chromiumOptions = (withWebGpu = false) => ({
  executablePath: findProgram("CHROMIUM", "chromium", "chromium-browser", "google-chrome"),
  args: [...(withWebGpu ? WEBGPU_FLAGS : ["--disable-gpu"]), "--disable-quic"],
});

export const ISOLATING_HEADERS = {
  "Cross-Origin-Opener-Policy": "same-origin",
  "Cross-Origin-Embedder-Policy": "require-corp",
};
