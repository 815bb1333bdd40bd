// The component's entry point, which connects the plugin's default export to the real host.

// The prelude comes first, since the top level of the plugin may use what it installs.
import "./prelude.ts";

import cluster from "tenon:operator/cluster@1.1.0";
import http from "tenon:operator/http@1.1.0";
import plan from "tenon:operator/plan@1.1.0";
import { getRandomBytes } from "wasi:random/random@0.2.0";
import plugin from "tenon-plugin";
import { cause, type Host, type RawOutcome, withHost } from "../host.ts";
import { ready } from "../outcome.ts";
import { type Handler, NOTHING_IS_ASYNC, runHandler } from "../plugin.ts";
import { hasMadePromise } from "./prelude.ts";

const sandbox: Host = {
  ...cluster,
  ...plan,
  ...http,
  now: () => new Date(),
  randomBytes: (count) => getRandomBytes(BigInt(count)),
};

function call(handler: Handler, object: string, config: string): RawOutcome {
  return withHost(sandbox, () => {
    try {
      const outcome = runHandler(handler, object, config);
      return hasMadePromise ? { tag: "failed", val: cause("NoOutcome", NOTHING_IS_ASYNC) } : outcome;
    } catch (error) {
      // An error's text may quote a Secret. So it goes to the output, which the host redacts, and not to the status.
      console.error("Uncaught", error);
      const message = `${describe(error)}: the stack is in the plugin's output, which the host logs`;
      return { tag: "failed", val: cause("Error", message) };
    }
  });
}

/** The type of an error, and the innermost functions that led to it. */
function describe(error: unknown): string {
  if (!(error instanceof Error)) return `a ${typeof error} was thrown`;
  const functions = [...String(error.stack).matchAll(/^ +at ([\w$#]+) \((?!native)/gm)].map((frame) => frame[1]);
  const own = functions.slice(0, Math.max(functions.lastIndexOf(runHandler.name), 0));
  return [error.constructor.name, ...own.slice(0, 3)].join(" in ");
}

if (typeof plugin.reconcile !== "function") {
  throw new TypeError("the default export of src/index.ts must be an object with a function `reconcile`");
}

export const reconciler = {
  reconcile: (object: string, config: string) => call(plugin.reconcile.bind(plugin), object, config),
  finalize: (object: string, config: string) => call(plugin.finalize?.bind(plugin) ?? (() => ready()), object, config),
};
