import { host, wellFormed } from "./host.ts";
import { parse } from "./json.ts";
import { type Kind, type KubeObject, type Manifest, type Ref, toObjectRef } from "./object.ts";

/** Narrows a `list`. */
export interface ListOptions {
  /** The default is that of the reconciled object, and `"*"` is every namespace that the grants cover. */
  namespace?: string | undefined;
  /** A label selector, such as `tier=gold`. */
  selector?: string | undefined;
}

/**
 * Reads one object, or returns `undefined` if it does not exist. `T` is not checked at run time.
 *
 * Every read is also a watch: the host calls the plugin again when the answer changes. A read that the grants deny, or
 * that the cluster cannot answer, ends the call, so `undefined` always means that the object is absent.
 */
export function get<T extends KubeObject = Manifest>(target: Ref): T | undefined {
  const found = host().get(toObjectRef(target));
  return found === null ? undefined : (parse(found) as T);
}

/** Reads the objects of a kind, sorted by namespace and then by name. */
export function list<T extends KubeObject = Manifest>(kind: Kind, options: ListOptions = {}): T[] {
  const { apiVersion, kind: name, namespace } = toObjectRef({ ...kind, name: "", namespace: options.namespace });
  const found = host().list(apiVersion, name, namespace, wellFormed(options.selector ?? ""));
  return found.map((text) => parse(text) as T);
}

/** Whether the cluster has this kind, for example whether a CRD is installed. It needs no grant. */
export function serves({ apiVersion, kind }: Kind): boolean {
  return host().serves(wellFormed(apiVersion), wellFormed(kind));
}
