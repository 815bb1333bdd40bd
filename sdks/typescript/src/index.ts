/**
 * The SDK for writing a Tenon plugin in TypeScript.
 *
 * Tenon's own process, the host, does the watching, queueing, writing and retrying. So a plugin is only a function. It
 * is given one object, reads what else it needs with `get` and `list`, and states with `apply` what should exist. The
 * host calls it again when anything that it read changes.
 *
 * Reads are answered at once, so nothing here is `async`.
 *
 * @module
 */

export { get, type ListOptions, list, serves } from "./cluster.ts";
export {
  CONFIG_MAP,
  DEPLOYMENT,
  JOB,
  type Kind,
  type KubeObject,
  type Manifest,
  type Metadata,
  NAMESPACE,
  type OwnerReference,
  type Ref,
  ref,
  refTo,
  SECRET,
  SERVICE,
} from "./object.ts";
export { Failed, Invalid, type Outcome, progressing, ready, Stop, Waiting } from "./outcome.ts";
export * from "./plan.ts";
export { type Handler, now, type Plugin } from "./plugin.ts";
export { password, randomBytes } from "./random.ts";
export { type Secret, secretBytes, secretManifest, secretText } from "./secret.ts";
