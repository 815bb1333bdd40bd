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

export function stringify(value: unknown): string {
  try {
    return JSON.stringify(value);
  } catch {
    return stringifyWithBigints(value);
  }
}

/** Writes each bigint as a string with a mark that the value does not hold, and then takes the quotes off. */
function stringifyWithBigints(value: unknown): string {
  const marked = (mark: string) => JSON.stringify(value, (_, it) => (typeof it === "bigint" ? `${mark}${it}` : it));
  const unmarked = marked("");
  let mark = "bigint:";
  while (unmarked.includes(mark)) mark += ":".repeat(mark.length);
  return marked(mark).replaceAll(new RegExp(`"${mark}(-?\\d+)"`, "g"), "$1");
}
