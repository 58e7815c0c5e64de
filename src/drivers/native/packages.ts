import { createRequire } from "node:module";

/** The file of an installed package, for code that loads it where no bundler looks, such as a worker's. */
export function packagePath(name: string): string | undefined {
  // A bundle may have no URL of its own, or that of the machine which built it.
  for (const from of [import.meta.url, process.argv[1], `${process.cwd()}/`]) {
    try {
      // webpack would rewrite a plain call to give a module's number.
      return Reflect.apply(createRequire, undefined, [from]).resolve(name);
    } catch {
      // It is not to be found from there.
    }
  }
  return undefined;
}
