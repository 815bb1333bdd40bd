// The contract between a plugin and Tenon, as wit/operator.wit states it. In a module, the real host is behind it. In a
// unit test, tenon-sdk/testing stands in.

export interface ObjectRef {
  apiVersion: string;
  kind: string;
  namespace: string | null;
  name: string;
}

export interface Cause {
  reason: string;
  message: string;
}

export type Ending = "ready" | "progressing" | "waiting" | "invalid" | "failed";

export interface RawOutcome {
  tag: Ending;
  /** Only `ready` may have none. */
  val: Cause | null;
}

export interface RawRequest {
  endpoint: string;
  method: string;
  url: string;
  headers: [string, string][];
  body: Uint8Array;
}

export interface RawResponse {
  status: number;
  headers: [string, string][];
  body: Uint8Array;
}

/** The contract's imports, a clock and a source of random bytes. Objects and options are JSON. */
export interface Host {
  get(target: ObjectRef): string | null;
  list(apiVersion: string, kind: string, namespace: string | null, selector: string): string[];
  serves(apiVersion: string, kind: string): boolean;

  apply(object: string, options: string): void;
  keep(target: ObjectRef): void;
  patch(target: ObjectRef, fields: string): void;
  delete(target: ObjectRef): void;
  barrier(): void;
  ownedBy(owner: ObjectRef): void;
  setStatus(status: string): void;
  setCondition(type: string, status: "yes" | "no" | "unknown", cause: Cause): void;
  emitEvent(severity: "normal" | "warning", cause: Cause): void;
  requeueAfter(seconds: number): void;

  read(request: RawRequest, options: string): RawResponse;
  send(request: RawRequest, options: string): void;

  now(): Date;
  randomBytes(count: number): Uint8Array;
}

let installed: Host | undefined;

/** The host of the call that is under way. */
export function host(): Host {
  if (!installed) {
    throw new Error(
      "tenon: read, plan and draw random values only inside reconcile or finalize. The top level runs once, while " +
        "the module is built, so every call would get the same value. In a unit test, use call from tenon-sdk/testing",
    );
  }
  return installed;
}

export function isInCall(): boolean {
  return installed !== undefined;
}

export function withHost<T>(answering: Host, work: () => T): T {
  installed = answering;
  try {
    return work();
  } finally {
    installed = undefined;
  }
}

/** Replaces half of a surrogate pair, as `slice` can leave behind, since the host would trap on it. */
export function wellFormed(text: string): string {
  return String(text).toWellFormed();
}

export function cause(reason: string, message: string): Cause {
  return { reason: wellFormed(reason), message: wellFormed(message) };
}

/** The whole number of seconds that the contract can carry. */
export function clampSeconds(seconds: number): number {
  if (Number.isNaN(seconds)) throw new RangeError("a number of seconds is NaN");
  return Math.min(Math.max(seconds, 0), 2 ** 32 - 1);
}
