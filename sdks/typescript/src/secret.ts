import { fromBinaryString, toBinaryString, toBytes } from "./bytes.ts";
import { type KubeObject, SECRET } from "./object.ts";

/** A Secret, with its values in base64. */
export interface Secret extends KubeObject {
  type?: string;
  data?: Record<string, string | null>;
}

/** The decoded value of one key, or `undefined` if the Secret lacks the key. */
export function secretBytes({ data }: Secret, key: string): Uint8Array | undefined {
  return data && Object.hasOwn(data, key) ? fromBinaryString(atob(data[key] ?? "")) : undefined;
}

/** The value of one key as text, or `undefined` if the key is missing or its value is not UTF-8. */
export function secretText(secret: Secret, key: string): string | undefined {
  const bytes = secretBytes(secret, key);
  try {
    return bytes && new TextDecoder("utf-8", { fatal: true, ignoreBOM: true }).decode(bytes);
  } catch {
    return undefined;
  }
}

/** Builds a Secret to `apply` from plain values. */
export function secretManifest(name: string, values: Record<string, string | Uint8Array>): Secret {
  const encoded = Object.entries(values).map(([key, value]) => [key, btoa(toBinaryString(toBytes(value)))]);
  return { ...SECRET, metadata: { name }, data: Object.fromEntries(encoded) };
}
