import assert from "node:assert";
import type { Ending } from "../host.ts";
import { stringify } from "../json.ts";
import type { KubeObject, Manifest, Ref } from "../object.ts";
import type { ApplyOptions } from "../plan.ts";

/** One entry of a plan. `action` is the name of the function that made it. */
export type Entry =
  | { action: "apply"; target: Ref; object: Manifest; options: ApplyOptions }
  | { action: "patch"; target: Ref; fields: unknown }
  | { action: "keep" | "remove" | "ownedBy"; target: Ref }
  | { action: "barrier" }
  | ({ action: "send" } & Sent);

/** A request that the plugin planned to send. */
export interface Sent {
  endpoint: string;
  /** The method and the URL, such as `POST /orgs`. */
  request: string;
  headers: Record<string, string>;
  /** The body, as text. */
  body: string;
  receipt: Ref | undefined;
}

export interface Condition {
  status: boolean | undefined;
  reason: string;
  message: string;
}

export interface Event {
  type: "Normal" | "Warning";
  reason: string;
  message: string;
}

/** How one call ended, and all that the plugin read and planned. */
export class Run {
  outcome: Ending = "ready";
  reason = "Reconciled";
  message = "";
  plan: Entry[] = [];
  status: unknown;
  /** The conditions, by their type. */
  conditions: Record<string, Condition> = {};
  events: Event[] = [];
  /** The shortest timer. */
  requeueAfter: { seconds: number } | undefined;
  /** Each read in order, such as `get Secret db`, `list Secret * tier=gold`, `serves Job` or `gitea GET /orgs/acme`. */
  reads: string[] = [];
  /** The reconciled object's, which a reference with no namespace stands for. */
  readonly namespace: string | undefined;

  constructor(namespace: string | undefined) {
    this.namespace = namespace;
  }

  /** The requests that the plan would send, in order. */
  get sends(): Sent[] {
    return this.plan.filter((entry) => entry.action === "send");
  }

  /** The object that the plan applies under this reference. The test fails if there is none. */
  applied<T extends KubeObject = Manifest>(target: Ref): T {
    const inFull = (it: Ref) => [it.apiVersion, it.kind, it.namespace ?? this.namespace, it.name].join();
    const found = this.plan.find((entry) => entry.action === "apply" && inFull(entry.target) === inFull(target));
    assert(found?.action === "apply", `the plan does not apply ${stringify(target)}. The call gave ${stringify(this)}`);
    return found.object as KubeObject as T;
  }
}
