/**
 * Calls a plugin from a unit test under Node. None of this goes into the module.
 *
 * `call` runs the plugin as ordinary code, so debuggers and coverage work, and an error that is no outcome reaches the
 * test. It applies nothing and checks no grant. `assertCases` runs the YAML cases, which do both.
 *
 * @module
 */

import assert from "node:assert";
import { spawnSync } from "node:child_process";
import { withHost } from "../host.ts";
import { stringify } from "../json.ts";
import type { KubeObject } from "../object.ts";
import { type Handler, runHandler } from "../plugin.ts";
import { fakeHost, type Inputs } from "./fake.ts";
import { stored } from "./objects.ts";
import { Run } from "./run.ts";

export type { Inputs, Reply } from "./fake.ts";
export type { Condition, Entry, Event, Run, Sent } from "./run.ts";

/** Calls the plugin's `reconcile` or `finalize` with an object. The plugin can read that object too. */
export function call<O extends KubeObject, Config>(
  handler: Handler<O, Config>,
  object: NoInfer<O>,
  inputs: Inputs<NoInfer<Config>> = {},
): Run {
  const run = new Run(object.metadata.namespace);
  const host = fakeHost({ ...inputs, given: [...(inputs.given ?? []), object] }, run);
  const [objectJson, configJson] = [stringify(stored(object)), stringify(inputs.config ?? {})];
  const { tag, val } = withHost(host, () => runHandler(handler, objectJson, configJson));
  return Object.assign(run, { outcome: tag }, val);
}

/** Runs `tenon test` on the plugin in `folder`. The program is the one that TENON names, or else that on the PATH. */
export function assertCases(folder = "."): void {
  const program = process.env.TENON || "tenon";
  const { error, status, stdout, stderr } = spawnSync(program, ["test", folder], { encoding: "utf8", maxBuffer: 1e9 });
  assert(!error, `cannot run ${program} (${error?.message}): put tenon on the PATH, or set TENON to it`);
  assert(status === 0, `\`tenon test\` failed:\n${stderr}${stdout}`);
}
