import { cause, host, type RawOutcome } from "./host.ts";
import { parse } from "./json.ts";
import type { KubeObject } from "./object.ts";
import { Failed, type Outcome, Stop } from "./outcome.ts";

/** @internal */
export const NOTHING_IS_ASYNC = "the plugin made a Promise: remove `async`, since reads are answered at once";

/** A function that the host calls with an object and the Plugin's `spec.config`. */
export type Handler<O extends KubeObject = KubeObject, Config = unknown> = (object: O, config: Config) => Outcome;

/**
 * A controller for the kinds that its Plugin object names. Make it the default export of `src/index.ts`. Each call
 * runs in a fresh instance of the module, so a plugin keeps no state between calls.
 */
export interface Plugin<O extends KubeObject = KubeObject, Config = unknown> {
  /** Plans everything that should exist for the object. If it returns, the host prunes the other children. */
  reconcile: Handler<O, Config>;
  /** Cleans up while the object is being deleted, where the Plugin says `finalize: true`. `ready()` lets it go. */
  finalize?: Handler<O, Config>;
}

/** The time at which this call began. Unlike `new Date()`, a unit test can set it. */
export function now(): Date {
  return host().now();
}

/**
 * Calls a handler with parsed JSON, and returns its outcome as the contract has it. Errors but `Stop` pass through.
 * @internal
 */
export function runHandler(handler: Handler<never, never>, object: string, config: string): RawOutcome {
  try {
    return rawOutcome(handler(parse(object) as never, parse(config) as never));
  } catch (error) {
    if (error instanceof Stop) return { tag: error.is, val: cause(error.reason, error.message) };
    throw error;
  }
}

function rawOutcome(outcome: Outcome | undefined): RawOutcome {
  if (outcome instanceof Promise) throw new Failed("NoOutcome", NOTHING_IS_ASYNC);
  if (outcome?.is !== "ready" && outcome?.is !== "progressing") {
    throw new Failed("NoOutcome", "the plugin returned no outcome: return ready() or progressing(), or throw");
  }
  const isPlainReady = outcome.is === "ready" && outcome.reason === undefined;
  return { tag: outcome.is, val: isPlainReady ? null : cause(outcome.reason ?? "", outcome.message ?? "") };
}
