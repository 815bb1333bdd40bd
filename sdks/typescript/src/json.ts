// JSON in which no integer is rounded: one that a `number` cannot hold exactly is a `bigint`.

type Tree = Record<string, unknown>;

const STRING_OR_NUMBER = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*/g;

export function parse(text: string): unknown {
  const value: unknown = JSON.parse(text);
  if (!hasLargeNumber(value)) return value;
  // With its numbers quoted, the same text gives a tree of the same shape that still has all their digits.
  const quoted = text.replace(STRING_OR_NUMBER, (token) => (token.startsWith('"') ? token : `"${token}"`));
  return withExactIntegers(value, JSON.parse(quoted));
}

function isLarge(value: number): boolean {
  return value > Number.MAX_SAFE_INTEGER || value < Number.MIN_SAFE_INTEGER;
}

function hasLargeNumber(root: unknown): boolean {
  const pending: unknown[] = [[root]];
  while (pending.length > 0) {
    const tree = pending.pop() as Tree;
    for (const key in tree) {
      const value = tree[key];
      if (typeof value === "object") pending.push(value);
      else if (typeof value === "number" && isLarge(value)) return true;
    }
  }
  return false;
}

function withExactIntegers(value: unknown, digits: unknown): unknown {
  if (typeof value === "number") {
    return isLarge(value) && /^-?\d+$/.test(digits as string) ? BigInt(digits as string) : value;
  }
  if (typeof value === "object" && value !== null) {
    const tree = value as Tree;
    for (const key of Object.keys(tree)) tree[key] = withExactIntegers(tree[key], (digits as Tree)[key]);
  }
  return value;
}

/** Throws on a value that JSON would lose, since the host would then remove that field from a live object. */
export function stringify(value: unknown): string {
  try {
    const text = JSON.stringify(value);
    // Such a value is written as one of these two. Most objects have neither, and are spared the slow way.
    if (!text.includes("null") && !text.includes("{}")) return text;
  } catch {
    // It has a bigint, or else the slow way throws again.
  }
  return stringifyExactly(value);
}

function checked(key: string, value: unknown): unknown {
  const isLost = typeof value === "number" ? !Number.isFinite(value) : value instanceof Map || value instanceof Set;
  if (isLost) throw new TypeError(`the field "${key}" is NaN, infinite, a Map or a Set, which JSON cannot hold`);
  return value;
}

/** Writes each bigint as a string with a mark that the value does not hold, and then takes the quotes off. */
function stringifyExactly(value: unknown): string {
  let hasBigints = false;
  const marked = (mark: string) =>
    JSON.stringify(value, (key, field) => {
      hasBigints ||= typeof field === "bigint";
      return typeof field === "bigint" ? `${mark}${field}` : checked(key, field);
    });
  const unmarked = marked("");
  if (!hasBigints) return unmarked;
  let mark = "bigint:";
  while (unmarked.includes(mark)) mark += ":".repeat(mark.length);
  return marked(mark).replaceAll(new RegExp(`"${mark}(-?\\d+)"`, "g"), "$1");
}
