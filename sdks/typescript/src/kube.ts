/**
 * Helpers for names, hashes and children. They give the same results in every Tenon SDK and release, so neither an
 * upgrade nor a move to another language renames an object or restarts a pod.
 *
 * @module
 */

import { toBytes } from "./bytes.ts";
import type { KubeObject } from "./object.ts";
import { sha256 } from "./sha256.ts";

/**
 * Hashes a sequence of parts into 64 hex digits, for an annotation that restarts pods when their configuration changes.
 * The hash also changes when bytes move from one part to the next.
 */
export function contentHash(...parts: (string | Uint8Array)[]): string {
  const encoded = parts.map(toBytes);
  const whole = new Uint8Array(encoded.reduce((size, part) => size + 8 + part.length, 0));
  let offset = 0;
  for (const part of encoded) {
    new DataView(whole.buffer).setBigUint64(offset, BigInt(part.length));
    whole.set(part, offset + 8);
    offset += 8 + part.length;
  }
  return sha256(whole);
}

/**
 * Turns any text into a DNS label. A valid label is returned as it is. Other text is cleaned, shortened and given a
 * hash, so that different texts give different labels.
 */
export function safeLabel(text: string): string {
  if (/^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$/.test(text)) return text;
  const cleaned = text.replace(/[^A-Za-z0-9]/gu, "-").toLowerCase();
  const kept = cleaned.slice(0, 52).replace(/^-+|-+$/g, "");
  return `${kept}-${contentHash(text).slice(0, 10)}`.replace(/^-/, "");
}

/**
 * Whether the host annotated `object` as a child of `parent`. A copy of a child under another name, namespace or kind
 * does not count.
 */
export function isChildOf(object: KubeObject, parent: KubeObject): boolean {
  const { annotations = {}, namespace = "", name } = object.metadata;
  const isAbsentOr = (key: string, value: string) => (annotations[key] ?? value) === value;
  const parentRef = [qualifiedKind(parent), parent.metadata.namespace, parent.metadata.name].filter(Boolean).join("/");
  return (
    annotations["tenon.dev/parent-ref"] === parentRef &&
    isAbsentOr("tenon.dev/name", `${namespace}/${name}`) &&
    isAbsentOr("tenon.dev/kind", qualifiedKind(object))
  );
}

function qualifiedKind({ apiVersion, kind }: KubeObject): string {
  return apiVersion.includes("/") ? `${kind}.${apiVersion.split("/")[0]}` : kind;
}
