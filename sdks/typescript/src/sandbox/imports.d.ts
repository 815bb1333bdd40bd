// The modules that exist only while `tenon build` makes the component.

declare module "tenon:operator/cluster@1.1.0" {
  const cluster: Pick<import("../host.ts").Host, "get" | "list" | "serves">;
  export default cluster;
}

declare module "tenon:operator/http@1.1.0" {
  const http: Pick<import("../host.ts").Host, "read" | "send">;
  export default http;
}

declare module "tenon:operator/plan@1.1.0" {
  type Others = "get" | "list" | "serves" | "read" | "send" | "now" | "randomBytes";
  const plan: Omit<import("../host.ts").Host, Others>;
  export default plan;
}

declare module "wasi:random/random@0.2.0" {
  export function getRandomBytes(count: bigint): Uint8Array;
}

declare module "wasi:cli/stderr@0.2.12" {
  export function getStderr(): { blockingWriteAndFlush(bytes: Uint8Array): void };
}

/** The plugin's own `src/index.ts`. */
declare module "tenon-plugin" {
  const plugin: import("../plugin.ts").Plugin;
  export default plugin;
}
