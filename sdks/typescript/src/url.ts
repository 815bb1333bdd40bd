// Puts text into a URL so that it stays text, and finds the next page of a list.

import { wellFormed } from "./host.ts";

/** Percent-encodes all but the characters that have no meaning anywhere in a URL. */
export function encode(value: string | number | bigint | boolean): string {
  // Types are not checked at run time, so a field that an object lacks would otherwise be sent as "undefined".
  if (value === undefined || value === null) throw new TypeError("a part of a URL is missing");
  const encoded = encodeURIComponent(wellFormed(String(value)));
  return encoded.replace(/[!'()*]/g, (mark) => `%${mark.charCodeAt(0).toString(16).toUpperCase()}`);
}

export function splitQuery(url: string): [path: string, query: string] {
  const mark = url.indexOf("?");
  return mark < 0 ? [url, ""] : [url.slice(0, mark), url.slice(mark + 1)];
}

/** Sets one parameter of a URL's query. */
export function withParameter(url: string, name: string, value: string | number | bigint): string {
  const [path, query] = splitQuery(url);
  const others = query.split("&").filter((parameter) => parameter && !parameter.startsWith(`${encode(name)}=`));
  return `${path}?${[...others, `${encode(name)}=${encode(value)}`].join("&")}`;
}

/**
 * The URL of the page after `url`, or `undefined` after the last. That page had `inPage` items, which made `soFar` in
 * all. A link that gives no query leads to `url` itself.
 */
export function nextPage(url: string, headers: Map<string, string>, inPage: number, soFar: number): string | undefined {
  const [path, query] = splitQuery(url);
  const link = /<([^>]*)>[^<]*?;\s*rel\s*=\s*(?:"(?:[^"]* )?)?next(?![\w-])/.exec(headers.get("link") ?? "")?.[1];
  if (link !== undefined) {
    // A server names itself by an address that the plugin does not know, so only the link's query is taken.
    const [, next] = splitQuery(link);
    return next ? `${path}?${next}` : url;
  }
  const hasMore = inPage > 0 && soFar < Number(headers.get("x-total-count"));
  return hasMore ? withParameter(url, "page", Number(/(?:^|&)page=(\d+)/.exec(query)?.[1] ?? 1) + 1) : undefined;
}
