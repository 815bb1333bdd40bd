// SHA-256, as FIPS 180-4 defines it. The sandbox's JavaScript has none, and Web Crypto's would be `async`.

/** The first 32 bits of the fractions of the roots of the first primes, which are the standard's constants. */
function constants(count: number, root: (prime: number) => number): number[] {
  const primes: number[] = [];
  for (let candidate = 2; primes.length < count; candidate++) {
    if (primes.every((prime) => candidate % prime !== 0)) primes.push(candidate);
  }
  return primes.map((prime) => ((root(prime) % 1) * 2 ** 32) | 0);
}

type State = [number, number, number, number, number, number, number, number];

const INITIAL = constants(8, Math.sqrt) as State;
const ROUNDS = constants(64, Math.cbrt);

const rotate = (word: number, bits: number): number => (word >>> bits) | (word << (32 - bits));

/** The hash of some bytes, as 64 hex digits. */
export function sha256(message: Uint8Array): string {
  const padded = new Uint8Array(Math.ceil((message.length + 9) / 64) * 64);
  padded.set(message);
  padded[message.length] = 0x80;
  const view = new DataView(padded.buffer);
  view.setBigUint64(padded.length - 8, BigInt(message.length * 8));

  let state = INITIAL;
  for (let offset = 0; offset < padded.length; offset += 64) state = compress(state, view, offset);
  return state.map((word) => (word >>> 0).toString(16).padStart(8, "0")).join("");
}

function compress(state: State, view: DataView, offset: number): State {
  const words = new Int32Array(64);
  let [a, b, c, d, e, f, g, h] = state;
  for (let round = 0; round < 64; round++) {
    if (round < 16) {
      words[round] = view.getInt32(offset + round * 4);
    } else {
      const early = words[round - 15] as number;
      const late = words[round - 2] as number;
      const mixed = (rotate(early, 7) ^ rotate(early, 18) ^ (early >>> 3)) + (words[round - 16] as number);
      words[round] = mixed + (rotate(late, 17) ^ rotate(late, 19) ^ (late >>> 10)) + (words[round - 7] as number);
    }
    const input = (ROUNDS[round] as number) + (words[round] as number);
    const first = h + (rotate(e, 6) ^ rotate(e, 11) ^ rotate(e, 25)) + ((e & f) ^ (~e & g)) + input;
    const second = (rotate(a, 2) ^ rotate(a, 13) ^ rotate(a, 22)) + ((a & b) ^ (a & c) ^ (b & c));
    [a, b, c, d, e, f, g, h] = [(first + second) | 0, a, b, c, (d + first) | 0, e, f, g];
  }
  return [a, b, c, d, e, f, g, h].map((word, index) => (word + (state[index] as number)) | 0) as State;
}
