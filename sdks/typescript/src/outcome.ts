/**
 * Ends a call whose plan is complete. The host writes the plan, and prunes the children that it does not name.
 * Every `reason` is one CamelCase word, as in any Kubernetes condition.
 */
export interface Outcome {
  readonly is: "ready" | "progressing";
  readonly reason?: string;
  readonly message?: string;
}

/** Reports that the object is healthy. The reason is `Reconciled` unless you give one. */
export function ready(reason?: string, message = ""): Outcome {
  return reason === undefined ? { is: "ready" } : { is: "ready", reason, message };
}

/** Reports that the plan is complete but the object is not healthy yet, as during a rollout. */
export function progressing(reason: string, message: string): Outcome {
  return { is: "progressing", reason, message };
}

/**
 * Throw one of its subclasses to end a call early, with nothing pruned. Its reason and message become those of the
 * `Ready` condition.
 *
 * Anything else that is thrown ends the call as failed. Its text may quote a Secret, so it goes to the plugin's output,
 * which the host redacts, and not to the status.
 */
export abstract class Stop extends Error {
  abstract readonly is: "waiting" | "invalid" | "failed";
  readonly reason: string;

  constructor(reason: string, message: string) {
    super(message);
    this.reason = reason;
  }
}

/** Something is not there yet. The host writes what is planned so far, and calls again when a read changes. */
export class Waiting extends Stop {
  readonly is = "waiting";
}

/** A person has to correct an input. The host writes only status and Events, and the object is `Stalled`. */
export class Invalid extends Stop {
  readonly is = "invalid";
}

/** A failure that may be transient. The host writes only status and Events, and retries with back-off. */
export class Failed extends Stop {
  readonly is = "failed";
}
