// Stands in for the host: it answers a plugin from a test's inputs, and notes what the plugin does.

import assert from "node:assert";
import { createHash } from "node:crypto";
import { toBytes } from "../bytes.ts";
import type { Host, ObjectRef, RawRequest, RawResponse } from "../host.ts";
import { parse, stringify } from "../json.ts";
import { type Kind, type KubeObject, type Manifest, ref, refTo, SECRET } from "../object.ts";
import { splitQuery } from "../url.ts";
import { matches, stored } from "./objects.ts";
import type { Run } from "./run.ts";

/** What a call can see besides its object. */
export interface Inputs<Config = unknown> {
  /**
   * The other objects that the plugin can read. One with no namespace is found from every namespace, as a
   * cluster-scoped one is. A Secret may have `stringData`.
   */
  given?: (Manifest | KubeObject)[];
  /** The Plugin's `spec.config`. */
  config?: Config;
  /** The kinds whose CRD is missing. */
  unserved?: Kind[];
  /**
   * For each endpoint, the reply to each request such as `GET /orgs/acme`. One with no query stands for any query. A
   * read with no reply fails the test.
   */
  replies?: Record<string, Record<string, Reply>>;
  /** What `now()` returns. The default is 2030-01-01T00:00:00Z. */
  now?: Date;
  /** Decides `password` and `randomBytes`. */
  seed?: number;
}

/** What an outside service answers. */
export interface Reply {
  /** The default is 200. */
  status?: number;
  headers?: Record<string, string>;
  /** A body to write as JSON, in place of `body`. */
  json?: unknown;
  body?: string | Uint8Array;
}

const fromObjectRef = (target: ObjectRef) => ref(target, target.name, target.namespace);
const placeOf = ({ metadata }: KubeObject) => `${metadata.namespace ?? ""} ${metadata.name}`;

export function fakeHost(inputs: Inputs, run: Run): Host {
  const byIdentity = new Map(inputs.given?.map(stored).map((object) => [stringify(refTo(object)), object]));
  const objects = [...byIdentity.values()].sort((one, other) => (placeOf(one) < placeOf(other) ? -1 : 1));
  const noteRead = (...words: (string | null)[]) => run.reads.push(words.filter(Boolean).join(" "));
  const isServed = (apiVersion: string, kind: string) =>
    !inputs.unserved?.some((missing) => missing.apiVersion === apiVersion && missing.kind === kind);
  const visible = (apiVersion: string, kind: string, namespace: string | null) => {
    assert(isServed(apiVersion, kind), `${kind} is not served: ask serves before you read it`);
    const isHere = (place?: string) => namespace === "*" || !place || place === (namespace ?? run.namespace);
    return objects.filter((it) => it.apiVersion === apiVersion && it.kind === kind && isHere(it.metadata.namespace));
  };
  let draws = 0;

  return {
    get({ apiVersion, kind, namespace, name }) {
      noteRead("get", kind, namespace ? `${namespace}/${name}` : name);
      const found = visible(apiVersion, kind, namespace).findLast((object) => object.metadata.name === name);
      return found ? stringify(found) : null;
    },
    list(apiVersion, kind, namespace, selector) {
      noteRead("list", kind, namespace, selector);
      const found = visible(apiVersion, kind, namespace).filter((it) => matches(selector, it.metadata.labels));
      return found.map(stringify);
    },
    serves(apiVersion, kind) {
      noteRead("serves", kind);
      return isServed(apiVersion, kind);
    },
    apply(text, options) {
      const object = parse(text) as Manifest;
      run.plan.push({ action: "apply", target: refTo(object), object, options: JSON.parse(options) });
    },
    keep: (target) => run.plan.push({ action: "keep", target: fromObjectRef(target) }),
    patch: (target, fields) => run.plan.push({ action: "patch", target: fromObjectRef(target), fields: parse(fields) }),
    delete: (target) => run.plan.push({ action: "remove", target: fromObjectRef(target) }),
    barrier: () => run.plan.push({ action: "barrier" }),
    ownedBy: (owner) => run.plan.push({ action: "ownedBy", target: fromObjectRef(owner) }),
    setStatus(status) {
      run.status = parse(status);
    },
    setCondition(type, truth, cause) {
      run.conditions[type] = { status: truth === "unknown" ? undefined : truth === "yes", ...cause };
    },
    emitEvent: (severity, cause) => run.events.push({ type: severity === "normal" ? "Normal" : "Warning", ...cause }),
    requeueAfter(seconds) {
      run.requeueAfter = { seconds: Math.min(seconds, run.requeueAfter?.seconds ?? seconds) };
    },
    read(request, options) {
      noteRead(request.endpoint, request.method, request.url);
      return answer(inputs, request, JSON.parse(options).accept);
    },
    send({ endpoint, method, url, headers, body }, options) {
      const { receipt } = JSON.parse(options);
      run.plan.push({
        action: "send",
        endpoint,
        request: `${method} ${url}`,
        headers: Object.fromEntries(headers),
        body: new TextDecoder().decode(body),
        receipt: receipt && ref(SECRET, receipt.name, receipt.namespace),
      });
    },
    now: () => new Date(inputs.now ?? "2030-01-01T00:00:00Z"),
    randomBytes(count) {
      const stream = createHash("shake256", { outputLength: count }).update(`${inputs.seed ?? 0} ${draws++}`);
      return new Uint8Array(stream.digest());
    },
  };
}

function answer({ replies }: Inputs, { endpoint, method, url }: RawRequest, accepted: number[]): RawResponse {
  const line = `${method} ${url}`;
  const reply = replies?.[endpoint]?.[line] ?? replies?.[endpoint]?.[splitQuery(line)[0]];
  assert(reply, `the endpoint ${endpoint} has no reply to "${line}": add one to replies`);
  const { status = 200, headers = {}, json, body = "" } = reply;
  const isOutage = status >= 500 || [401, 403, 429].includes(status);
  assert(!isOutage || accepted.includes(status), `the host ends a call whose read gets a ${status}: use a YAML case`);
  return {
    status,
    headers: Object.entries(headers).map(([name, value]) => [name.toLowerCase(), value]),
    body: toBytes(json === undefined ? body : stringify(json)),
  };
}
