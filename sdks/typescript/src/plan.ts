// These functions change nothing by themselves. After the call returns, the host checks the whole plan against the
// grants, and writes its entries in order. A plan may name each object only once.

import { cause, clampSeconds, host, wellFormed } from "./host.ts";
import { stringify } from "./json.ts";
import { type KubeObject, type Manifest, type Ref, toObjectRef } from "./object.ts";

/** Changes how `apply` treats a child. */
export interface ApplyOptions {
  /** Keeps the child for good: the host never prunes it, and it outlives its parent. */
  retain?: boolean;
  /** Lets the host delete the child and create it again when the plan changes an immutable field. */
  recreate?: boolean;
  /** Only creates the child if it is missing. An existing object is left as it is, whoever made it. */
  ifAbsent?: boolean;
  /** Applies the child's null values and its finalizers too. Without it the host drops both. */
  verbatim?: boolean;
}

/**
 * Plans a child, which the host creates or updates by server-side apply. State the whole of it, every time. Its
 * namespace defaults to that of the reconciled object. It needs a `write` grant.
 */
export function apply(object: Manifest | KubeObject, options: ApplyOptions = {}): void {
  host().apply(stringify(object), stringify(options));
}

/** Leaves an existing child as it is, and keeps it from being pruned. It needs a `write` grant. */
export function keep(target: Ref): void {
  host().keep(toObjectRef(target));
}

/** Plans a JSON merge patch to an existing object, which does not become a child. It needs a `patch` grant. */
export function patch(target: Ref, fields: object): void {
  host().patch(toObjectRef(target), stringify(fields));
}

/** Plans the deletion of a child, or of an object that the plugin could adopt. It needs a `write` grant. */
export function remove(target: Ref): void {
  host().delete(toObjectRef(target));
}

/** Makes the later entries wait for the earlier ones: they are written only if every earlier write succeeded. */
export function barrier(): void {
  host().barrier();
}

/**
 * Has Kubernetes delete the reconciled object when `owner` is deleted. It needs a `write` grant on the reconciled kind,
 * and a `read` grant on the owner's.
 */
export function ownedBy(owner: Ref): void {
  host().ownedBy(toObjectRef(owner));
}

/** Sets the plugin's own status fields. The last call wins. The host adds `conditions` and `observedGeneration`. */
export function setStatus(status: object): void {
  host().setStatus(stringify(status));
}

/** Sets a condition on the reconciled object, beside the host's `Ready` and `Stalled`. `undefined` is Unknown. */
export function setCondition(type: string, status: boolean | undefined, reason: string, message: string): void {
  const truth = status === undefined ? "unknown" : status ? "yes" : "no";
  host().setCondition(wellFormed(type), truth, cause(reason, message));
}

/** Records a Normal Event on the reconciled object. It is sent once, however many calls in a row plan it. */
export function event(reason: string, message: string): void {
  host().emitEvent("normal", cause(reason, message));
}

/** Records a Warning Event, as `event` does a Normal one. */
export function warning(reason: string, message: string): void {
  host().emitEvent("warning", cause(reason, message));
}

/** Asks to be called again after this many seconds, rounded up, even if nothing changes. The shortest delay wins. */
export function requeueAfter({ seconds }: { seconds: number }): void {
  host().requeueAfter(clampSeconds(Math.ceil(seconds)));
}
