// The globals that a plugin has beyond the language's own. The sandbox is neither Node nor a browser.

declare const console: Record<"debug" | "error" | "info" | "log" | "warn", (...values: unknown[]) => void>;

declare const crypto: {
  getRandomValues<T extends ArrayBufferView>(array: T): T;
  randomUUID(): string;
};

declare class TextEncoder {
  encode(text?: string): Uint8Array;
}

declare class TextDecoder {
  constructor(encoding?: "utf-8" | "utf8", options?: { fatal?: boolean; ignoreBOM?: boolean });
  decode(bytes?: Uint8Array): string;
}

declare function atob(base64: string): string;
declare function btoa(binary: string): string;
