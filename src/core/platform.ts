/**
 * Whether this is Node, Bun or Deno. The `browser` field of package.json gives a page's bundler a constant in its place,
 * so that it drops all that stands behind a test of this.
 */
export const hasNode: boolean = Boolean(globalThis.process?.versions?.node);
