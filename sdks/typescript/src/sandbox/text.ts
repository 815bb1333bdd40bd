// UTF-8 for a JavaScript engine that has no TextEncoder or TextDecoder. Its URI functions do the work, natively.

import { fromBinaryString, toBinaryString } from "../bytes.ts";

/** In a binary string: one well-formed character of several bytes, or else one byte that is not ASCII. */
const NOT_ASCII = new RegExp(
  [
    "[\\xc2-\\xdf][\\x80-\\xbf]",
    "(?:\\xe0[\\xa0-\\xbf]|\\xed[\\x80-\\x9f]|[\\xe1-\\xec\\xee\\xef][\\x80-\\xbf])[\\x80-\\xbf]",
    "(?:\\xf0[\\x90-\\xbf]|\\xf4[\\x80-\\x8f]|[\\xf1-\\xf3][\\x80-\\xbf])[\\x80-\\xbf]{2}",
    "[\\x80-\\xff]",
  ].join("|"),
  "g",
);

const decodeBinary = (binary: string): string => decodeURIComponent(escape(binary));

export class Utf8Encoder {
  encode(text = ""): Uint8Array {
    return fromBinaryString(unescape(encodeURIComponent(text.toWellFormed())));
  }
}

export class Utf8Decoder {
  readonly #options: { fatal?: boolean; ignoreBOM?: boolean };

  constructor(encoding = "utf-8", options = {}) {
    if (!/^utf-?8$/i.test(encoding)) throw new RangeError("a plugin's TextDecoder knows only UTF-8");
    this.#options = options;
  }

  decode(bytes: Uint8Array = new Uint8Array()): string {
    const binary = toBinaryString(bytes);
    let text: string;
    try {
      text = decodeBinary(binary);
    } catch {
      if (this.#options.fatal) throw new TypeError("the bytes are not UTF-8");
      text = binary.replace(NOT_ASCII, (unit) => (unit.length === 1 ? "\ufffd" : decodeBinary(unit)));
    }
    return text.startsWith("\ufeff") && !this.#options.ignoreBOM ? text.slice(1) : text;
  }
}
