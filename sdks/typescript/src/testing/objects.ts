// What the stand-in for the host knows of Kubernetes objects.

import assert from "node:assert";
import { stringify } from "../json.ts";
import type { KubeObject } from "../object.ts";
import { type Secret, secretManifest } from "../secret.ts";

/** One requirement of a label selector: an optional `!`, a key, and then an optional operator with its values. */
const REQUIREMENT = /(!?)\s*([\w./-]+)(?:\s*(!=|==?)([^,]*)|\s+(in|notin)\s*\(([^)]*)\))?/g;

/** The object as a cluster would return it: a Secret's `stringData` becomes `data`. */
export function stored(object: KubeObject): KubeObject {
  const isNamed = object.apiVersion && object.kind && object.metadata?.name;
  assert(isNamed, `an object needs apiVersion, kind and metadata.name, and this one is ${stringify(object)}`);
  const { stringData, ...secret } = object as Secret & { stringData?: Record<string, string> };
  if (object.apiVersion !== "v1" || object.kind !== "Secret" || !stringData) return object;
  secret.data = { ...secret.data, ...secretManifest("", stringData).data };
  return secret;
}

/** Whether the labels meet a selector in the syntax of `kubectl -l`. Only the host checks that it is well formed. */
export function matches(selector: string, labels: Record<string, string> = {}): boolean {
  return [...selector.matchAll(REQUIREMENT)].every(([, negation, key = "", sign, value, word, values]) => {
    const operator = sign ?? word;
    const wanted = (value ?? values ?? "").split(",").map((one) => one.trim());
    const holds = Object.hasOwn(labels, key) && (!operator || wanted.includes(labels[key] ?? ""));
    return holds !== (negation === "!" || operator === "!=" || operator === "notin");
  });
}
