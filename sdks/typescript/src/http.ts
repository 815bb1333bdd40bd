/**
 * Calls outside services over HTTP, through the `endpoints` of the Plugin object.
 *
 * A request is either a read or a send. A read changes nothing, and is answered at once. A send only adds to the plan,
 * and the host makes it at least once after the call. So plan a send only while a read shows that it is needed:
 *
 * ```ts
 * const gitea = new Endpoint("gitea");
 *
 * if (!gitea.get(path("orgs", name)).readJson()) {
 *   gitea.post("/orgs", { json: { username: name } }).send();
 * }
 * ```
 *
 * A read that gets no answer, or a 401, 403, 429 or 5xx, ends the call. So a plugin never takes an outage for absence.
 *
 * @module
 */

import { toBytes } from "./bytes.ts";
import { get } from "./cluster.ts";
import { clampSeconds, host, type RawRequest, wellFormed } from "./host.ts";
import { parse, stringify } from "./json.ts";
import type { Ref } from "./object.ts";
import { Failed, Invalid } from "./outcome.ts";
import { type Secret, secretBytes, secretText } from "./secret.ts";
import { encode, nextPage, splitQuery, withParameter } from "./url.ts";

/** The parts of a request besides its method and URL. */
export interface RequestOptions {
  /** Parameters to add to the query. One that is `undefined` is left out. */
  query?: Record<string, string | number | bigint | boolean | undefined>;
  headers?: Record<string, string>;
  /** A body to send as JSON, in place of `body`. */
  json?: unknown;
  body?: string | Uint8Array;
  /** More status codes that a read returns, or that count as the success of a send. */
  accept?: number[];
  /** How old the reply to a read may be, in place of the endpoint's `interval`. */
  maxAge?: { seconds: number };
}

/**
 * Where a send with a receipt stands.
 *
 * - `pending`: it is about to be sent, or may be under way. The host calls the plugin again when that changes.
 * - `answered`: `response` is the server's reply. Of its headers, only `location` is kept.
 * - `unknown`: look for what it may have made. Then either use that and stop planning the send, or revoke it and
 *   `remove` the receipt, so that it is sent again.
 */
export type Receipt = { state: "pending" | "unknown" } | { state: "answered"; response: Response };

/** Joins segments into a path, so that each stays one segment whatever it holds. */
export function path(...segments: (string | number | bigint)[]): string {
  return segments.map((segment) => `/${encode(segment)}`).join("");
}

/**
 * One entry of the Plugin object's `endpoints`. Each method's `url` is a path below the endpoint's `url`, or a whole
 * URL if the endpoint has `urls`. Make a path that holds an object's values with `path`.
 */
export class Endpoint {
  readonly name: string;

  constructor(name: string) {
    this.name = name;
  }

  request(method: string, url: string, options: RequestOptions = {}): Request {
    return new Request(this.name, method, url, options);
  }

  get(url: string, options?: RequestOptions): Request {
    return this.request("GET", url, options);
  }

  post(url: string, options?: RequestOptions): Request {
    return this.request("POST", url, options);
  }

  put(url: string, options?: RequestOptions): Request {
    return this.request("PUT", url, options);
  }

  patch(url: string, options?: RequestOptions): Request {
    return this.request("PATCH", url, options);
  }

  delete(url: string, options?: RequestOptions): Request {
    return this.request("DELETE", url, options);
  }
}

/** A server's reply. */
export class Response {
  readonly status: number;
  /** The names are in lower case. The values of a repeated header are joined by commas. */
  readonly headers = new Map<string, string>();
  readonly body: Uint8Array;

  constructor(status: number, headers: [string, string][], body: Uint8Array) {
    this.status = status;
    this.body = body;
    for (const [name, value] of headers) {
      this.headers.set(name, this.headers.has(name) ? `${this.headers.get(name)}, ${value}` : value);
    }
  }

  text(): string {
    return new TextDecoder().decode(this.body);
  }

  /** The body, parsed. If it is not JSON, the call ends as failed. `T` is not checked at run time. */
  json<T = unknown>(): T {
    try {
      return parse(this.text()) as T;
    } catch {
      throw new Failed("UnreadableReply", "a reply is not JSON: check the endpoint's URL");
    }
  }
}

/** A request, which does nothing until one of its `read` or `send` methods is called. */
export class Request {
  readonly #raw: RawRequest;
  readonly #accept: number[];
  readonly #maxAge: number | undefined;

  constructor(endpoint: string, method: string, url: string, options: RequestOptions) {
    const { query = {}, headers = {}, json, body = "", accept = [], maxAge } = options;
    const named = new Map(Object.entries(headers).map(([name, value]) => [name.toLowerCase(), value]));
    if (json !== undefined && !named.has("content-type")) named.set("content-type", "application/json");
    let whole = url;
    for (const [name, value] of Object.entries(query)) {
      if (value !== undefined) whole += `${whole.includes("?") ? "&" : "?"}${encode(name)}=${encode(value)}`;
    }
    this.#raw = {
      endpoint: wellFormed(endpoint),
      method: wellFormed(method),
      url: wellFormed(whole),
      headers: [...named].map(([name, value]) => [wellFormed(name), wellFormed(value)]),
      body: toBytes(json === undefined ? body : stringify(json)),
    };
    this.#accept = accept;
    this.#maxAge = maxAge && clampSeconds(Math.floor(maxAge.seconds));
  }

  /** Any reply that does not end the call. That includes a 404 and a redirect. */
  read(): Response {
    return this.#readAt(this.#raw.url);
  }

  /** Its JSON, or `undefined` after a 404. Any other status but 2xx and the accepted ones ends the call as failed. */
  readJson<T = unknown>(): T | undefined {
    const response = this.read();
    return response.status === 404 ? undefined : this.#parse<T>(response);
  }

  /**
   * A JSON array from all of its pages. It follows a `Link` header with `rel="next"`. With none, it asks for `page=2`
   * and so on until it has as many items as `X-Total-Count` says.
   */
  readPages<T = unknown>(): T[] {
    const items: T[] = [];
    for (let url: string | undefined = this.#raw.url; url !== undefined; ) {
      const response = this.#readAt(url);
      const page = this.#parse<T[]>(response);
      if (!Array.isArray(page)) throw this.#failure("UnreadableReply", "was not answered with a JSON array");
      for (const item of page) items.push(item);
      const next = nextPage(url, response.headers, page.length, items.length);
      if (next === url) throw this.#failure("UnreadableReply", "has a link to its next page with no new query");
      url = next;
    }
    return items;
  }

  /**
   * Pages that name the next one in their body. `cursor` finds that name in a page, and it is sent as the query
   * parameter `parameter`. The last page has none, or an empty one.
   */
  readPagesBy<T>(parameter: string, cursor: (page: T) => string | number | bigint | null | undefined): T[] {
    const pages: T[] = [];
    for (let url = this.#raw.url; ; ) {
      const page = this.#parse<T>(this.#readAt(url));
      pages.push(page);
      const name = cursor(page);
      if (!name) return pages;
      const next = withParameter(url, parameter, name);
      if (next === url) throw this.#failure("UnreadableReply", "has a page that names itself as the next");
      url = next;
    }
  }

  /** Plans to send it. The object is not ready until a later call plans no send. */
  send(): void {
    host().send(this.#raw, stringify({ accept: this.#accept }));
  }

  /**
   * Plans to send it once, and says where that stands. The host notes the send and its reply in the Secret `receipt`,
   * which needs a `write` grant. While that Secret exists nothing is sent, whatever the request now says.
   */
  sendOnce(receipt: Ref): Receipt {
    const { apiVersion, kind, name, namespace } = receipt;
    if (apiVersion !== "v1" || kind !== "Secret") {
      throw new Invalid("InvalidReceipt", `a ${kind} cannot be a receipt: name a Secret`);
    }
    host().send(this.#raw, stringify({ accept: this.#accept, receipt: { name, namespace } }));
    const secret = get<Secret>(receipt);
    const state = secret && secretText(secret, "state");
    if (!secret || state === "sending") return { state: "pending" };
    if (state !== "answered") return { state: "unknown" };
    const location = secretText(secret, "location");
    const [status, body] = [Number(secretText(secret, "status")), secretBytes(secret, "body") ?? new Uint8Array()];
    return { state, response: new Response(status, location ? [["location", location]] : [], body) };
  }

  #readAt(url: string): Response {
    const options = stringify({ accept: this.#accept, maxAge: this.#maxAge });
    const { status, headers, body } = host().read({ ...this.#raw, url }, options);
    return new Response(status, headers, body);
  }

  #parse<T>(response: Response): T {
    const { status } = response;
    if ((status >= 200 && status < 300) || this.#accept.includes(status)) return response.json<T>();
    let advice = status === 404 ? "check the path, and the endpoint's url" : "see the server's log";
    if (status >= 300 && status < 400) advice = "the host follows no redirect, so correct the URL";
    throw this.#failure("UnexpectedStatus", `was answered with ${status}: ${advice}`);
  }

  /** The message leaves the query out, since that may be secret. */
  #failure(reason: string, what: string): Failed {
    const { method, url, endpoint } = this.#raw;
    return new Failed(reason, `${method} ${splitQuery(url)[0]} of the endpoint ${endpoint} ${what}`);
  }
}
