import { type ObjectRef, wellFormed } from "./host.ts";

/** A Kubernetes kind. */
export interface Kind {
  readonly apiVersion: string;
  readonly kind: string;
}

export const CONFIG_MAP: Kind = { apiVersion: "v1", kind: "ConfigMap" };
export const DEPLOYMENT: Kind = { apiVersion: "apps/v1", kind: "Deployment" };
export const JOB: Kind = { apiVersion: "batch/v1", kind: "Job" };
export const NAMESPACE: Kind = { apiVersion: "v1", kind: "Namespace" };
export const SECRET: Kind = { apiVersion: "v1", kind: "Secret" };
export const SERVICE: Kind = { apiVersion: "v1", kind: "Service" };

/** Refers to one object. */
export interface Ref extends Kind {
  readonly name: string;
  /** The default is that of the reconciled object. A cluster-scoped kind ignores it. */
  readonly namespace?: string | undefined;
}

/** Refers to an object by its kind and name, as in `ref(SECRET, "db")`. */
export function ref({ apiVersion, kind }: Kind, name: string, namespace?: string | null): Ref {
  return namespace ? { apiVersion, kind, name, namespace } : { apiVersion, kind, name };
}

/** Refers to an object that you have read, or to the one that a manifest states. */
export function refTo(object: KubeObject): Ref {
  return ref(object, object.metadata.name, object.metadata.namespace);
}

/** The fields that every Kubernetes object has. Extend it with the other fields that you use. */
export interface KubeObject extends Kind {
  metadata: Metadata;
}

/** A whole object to apply. */
export interface Manifest extends KubeObject {
  [field: string]: unknown;
}

/** The parts of an object's metadata that plugins use. */
export interface Metadata {
  name: string;
  /** A cluster-scoped object has none. */
  namespace?: string;
  uid?: string;
  resourceVersion?: string;
  generation?: number;
  creationTimestamp?: string;
  /** It is set once the object's deletion has begun. */
  deletionTimestamp?: string;
  labels?: Record<string, string>;
  annotations?: Record<string, string>;
  finalizers?: string[];
  ownerReferences?: OwnerReference[];
}

/** Names an object whose deletion makes Kubernetes delete this one. */
export interface OwnerReference extends Kind {
  name: string;
  uid: string;
  /** Whether this owner manages the object. At most one owner does. */
  controller?: boolean;
}

/** @internal */
export function toObjectRef({ apiVersion, kind, namespace, name }: Ref): ObjectRef {
  // Types are not checked at run time, so a field that an object lacks would otherwise name the object "undefined".
  if ([apiVersion, kind, name].some((part) => typeof part !== "string")) {
    throw new TypeError("a reference needs text as its apiVersion, kind and name");
  }
  return {
    apiVersion: wellFormed(apiVersion),
    kind: wellFormed(kind),
    namespace: namespace ? wellFormed(namespace) : null,
    name: wellFormed(name),
  };
}
