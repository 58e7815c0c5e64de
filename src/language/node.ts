// The few built-in modules of Node that the front end uses where they exist. It must load without them, as in a page.

export interface SourceMap {
  findEntry(line: number, column: number): { originalSource?: string; originalLine?: number; originalColumn?: number };
}

export interface Session {
  connect(): void;
  post(method: string, parameters: object, answer: (error: unknown, result: unknown) => void): void;
  on(event: string, listener: (message: { params: { scriptId: string; isModule?: boolean } }) => void): void;
  removeAllListeners(): void;
}

interface BuiltIns {
  fs: { readFileSync(file: string | URL, encoding: "utf8"): string };
  inspector: { Session: new () => Session };
  module: { SourceMap: new (payload: object) => SourceMap };
  process: Record<"env" | "versions", Record<string, string | undefined>>;
  url: { fileURLToPath(url: URL | string): string; pathToFileURL(path: string): URL };
  vm: { runInThisContext(code: "globalThis"): Record<string, unknown> };
}

interface Host {
  readonly process: { getBuiltinModule<Name extends keyof BuiltIns>(name: Name): BuiltIns[Name] };
}

/** It throws outside Node. */
export const builtIn: Host["process"]["getBuiltinModule"] = (name) =>
  (globalThis as unknown as Host).process.getBuiltinModule(name);
