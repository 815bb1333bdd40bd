import { host } from "./host.ts";

const ALLOWED = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789";

/** Cryptographically secure bytes, which differ in every call of the plugin. A unit test can seed them. */
export function randomBytes(count: number): Uint8Array {
  return host().randomBytes(count);
}

/**
 * Random ASCII letters and digits, each equally likely.
 *
 * To make a password once, read its Secret first, and generate one only if the Secret is absent. That is free of races,
 * because the host never lets a create overwrite an object.
 */
export function password(length: number): string {
  if (!Number.isInteger(length) || length < 0) throw new RangeError("a password's length must be a whole number");
  let drawn = "";
  while (drawn.length < length) {
    for (const byte of randomBytes(64)) drawn += ALLOWED[byte % 64] ?? "";
  }
  return drawn.slice(0, length);
}
