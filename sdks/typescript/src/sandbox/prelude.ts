// Installs the globals of globals.d.ts, before any of the plugin's own code runs.

import { getStderr } from "wasi:cli/stderr@0.2.12";
import { isInCall } from "../host.ts";
import { stringify } from "../json.ts";
import { randomBytes } from "../random.ts";
import { Utf8Decoder, Utf8Encoder } from "./text.ts";

/** The most that WASI takes in one write. */
const WRITE_BYTES = 4096;

let stderr: ReturnType<typeof getStderr> | undefined;

function show(value: unknown): string {
  if (value instanceof Error) return `${value}\n${value.stack ?? ""}`.trimEnd();
  try {
    return typeof value === "object" ? stringify(value) : String(value);
  } catch {
    return "(an object that cannot be written as JSON)";
  }
}

function print(...values: unknown[]): void {
  // While the module is built there is no output, and a handle from then would be invalid in a call.
  if (!isInCall()) return;
  stderr ??= getStderr();
  const line = new Utf8Encoder().encode(`${values.map(show).join(" ")}\n`);
  for (let start = 0; start < line.length; start += WRITE_BYTES) {
    stderr.blockingWriteAndFlush(line.slice(start, start + WRITE_BYTES));
  }
}

function getRandomValues<T extends ArrayBufferView>(array: T): T {
  new Uint8Array(array.buffer, array.byteOffset, array.byteLength).set(randomBytes(array.byteLength));
  return array;
}

function randomUUID(): string {
  const hex = [...randomBytes(16)].map((byte) => byte.toString(16).padStart(2, "0")).join("");
  const variant = "89ab"[Number.parseInt(hex.charAt(16), 16) % 4];
  return `${hex.slice(0, 8)}-${hex.slice(8, 12)}-4${hex.slice(13, 16)}-${variant}${hex.slice(17, 20)}-${hex.slice(20)}`;
}

// Each call starts from a snapshot of the engine, so its own generator would repeat the same numbers.
Math.random = () => {
  const [high = 0, low = 0] = getRandomValues(new Uint32Array(2));
  return ((high >>> 11) * 2 ** 32 + low) / 2 ** 53;
};

/** Whether this call has begun asynchronous work. Nothing would ever finish that, so its plan may be incomplete. */
export let hasMadePromise = false;

class NotedPromise<T> extends Promise<T> {
  constructor(...executor: ConstructorParameters<typeof Promise<T>>) {
    super(...executor);
    hasMadePromise ||= isInCall();
  }
}

Object.assign(globalThis, {
  Promise: NotedPromise,
  console: { debug: print, error: print, info: print, log: print, warn: print },
  crypto: { getRandomValues, randomUUID },
  TextDecoder: Utf8Decoder,
  TextEncoder: Utf8Encoder,
});
