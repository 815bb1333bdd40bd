// The conformance plugin in TypeScript.

import * as tenon from "tenon-sdk";
import { Endpoint, path } from "tenon-sdk/http";
import { contentHash, isChildOf, safeLabel } from "tenon-sdk/kube";

export interface Exercise extends tenon.KubeObject {
  spec: { part: string; text?: string; number?: number | bigint };
}

interface Config {
  colour: string;
}

interface ConfigMap extends tenon.KubeObject {
  data: Record<string, string>;
}

interface Item {
  id: number;
  name: string;
  token: string;
  next?: string;
}

const api = new Endpoint("api");
const named = (name: string) => tenon.ref(tenon.CONFIG_MAP, name);
const configMap = (name: string, data = {}): ConfigMap => ({ ...tenon.CONFIG_MAP, metadata: { name }, data });
const namesOf = (items: { name: string }[]) => items.map((item) => item.name).join(" ");

function token(): string | undefined {
  const secret = tenon.get<tenon.Secret>(tenon.ref(tenon.SECRET, "token", "vault"));
  return secret && tenon.secretText(secret, "key");
}

const parts: Record<string, tenon.Handler<Exercise, Config>> = {
  read(_, config) {
    const key = token();
    if (key === undefined) {
      tenon.apply(configMap("so-far"));
      throw new tenon.Waiting("NoToken", "create it");
    }
    const listed = tenon.list(tenon.SECRET, { namespace: "*", selector: "tier=gold" }).map((found) => found.metadata);
    const served = [tenon.SECRET, { apiVersion: "example.com/v1", kind: "Nothing" }].map(tenon.serves).join(" ");
    tenon.apply(configMap("seen", { token: key, listed: namesOf(listed), served, config: config.colour }));
    return tenon.ready("Seen", "all is read");
  },

  write() {
    tenon.keep(named("so-far"));
    tenon.apply(configMap("retained"), { retain: true });
    tenon.apply(configMap("theirs", { by: "plugin" }), { ifAbsent: true });
    const metadata = { name: "held", finalizers: ["example.com/x"] };
    tenon.apply({ ...configMap("held"), metadata }, { verbatim: true });
    tenon.barrier();
    tenon.patch(named("patched"), { data: { by: "plugin" } });
    tenon.remove(named("doomed"));
    tenon.ownedBy(named("owner"));
    for (const [type, status] of Object.entries({ Yes: true, No: false, Maybe: undefined })) {
      tenon.setCondition(type, status, "Stated", "");
    }
    tenon.event("Fine", "a Normal one");
    tenon.warning("Odd", "a Warning");
    return tenon.progressing("Writing", "not yet");
  },

  draw() {
    const day = tenon.now().toISOString().slice(0, 10);
    let data = tenon.get<ConfigMap>(named("drawn"))?.data ?? {};
    if (data.day !== day) {
      const fresh = { random: String(Math.random()), password: tenon.password(300) };
      const repeated = Object.entries(fresh).filter(([key, value]) => data[key] === value);
      data = { ...fresh, day, length: String(fresh.password.length), repeated: repeated.join() };
    }
    tenon.apply({ ...configMap("drawn", data), immutable: true }, { recreate: true });
    tenon.requeueAfter({ seconds: 24 * 3600 });
    return tenon.ready();
  },

  http() {
    if (!api.get(path("orgs", "a b")).readJson()) api.post("/orgs", { json: { name: "a b" }, accept: [409] }).send();
    const apps = api.get("/apps", { query: { q: "é&" }, maxAge: { seconds: 60 } }).readPages<Item>();
    const receipt = tenon.ref(tenon.SECRET, "receipt");
    const made = api.post("/apps", { json: { name: "mine" } }).sendOnce(receipt);
    if (made.state === "unknown") {
      for (const app of apps.filter(({ name }) => name === "mine")) api.delete(path("apps", app.id)).send();
      tenon.barrier();
      tenon.remove(receipt);
    }
    if (made.state !== "answered") throw new tenon.Waiting("Creating", made.state);
    tenon.apply(configMap("app", { token: made.response.json<Item>().token, names: namesOf(apps) }));
    return tenon.ready();
  },

  pages() {
    const found = api.get("/log", { query: { size: 1 } }).readPagesBy<Item>("after", (page) => page.next);
    const closed = api.get("/closed", { headers: { "X-Asker": "me" }, accept: [403] }).read();
    return tenon.ready("Read", `${namesOf(found)} ${closed.status} ${closed.headers.get("x-entry")}`);
  },

  copy(exercise) {
    const { text = "", number } = exercise.spec;
    const live = tenon.get(tenon.ref(tenon.SECRET, "copy"));
    tenon.apply(tenon.secretManifest("copy", { text }));
    const isChild = live !== undefined && isChildOf(live, exercise) && !isChildOf(exercise, live);
    tenon.setStatus({ number, label: safeLabel(text), hash: contentHash(text), isChild });
    return tenon.ready("Copied", text);
  },

  count() {
    const listed = tenon.list(tenon.CONFIG_MAP);
    const sizes = listed.map((one) => tenon.get<ConfigMap>(tenon.refTo(one))?.data.text?.length ?? 0);
    return tenon.ready("Counted", `${listed.length} ${sizes.reduce((sum, size) => sum + size, 0)}`);
  },

  crash() {
    console.log("about to crash");
    throw new RangeError(token());
  },

  error() {
    throw token();
  },

  nothing: (async () => tenon.ready()) as never,

  forgetful() {
    [configMap("late")].forEach(async (child) => {
      tenon.apply(await child);
    });
    return tenon.ready();
  },

  unwritable() {
    tenon.apply(configMap("lossy", { size: Number("x") }));
    return tenon.ready();
  },

  garbled: () => tenon.ready("Garbled", "a\ud83eb"),

  globals() {
    const decoded = new TextDecoder().decode(new Uint8Array([...new TextEncoder().encode("\ufeffé🦀"), 0xff, 0x61]));
    const uuids = new Set([crypto.randomUUID(), crypto.randomUUID()]);
    const isUuid = (text: string) => /^[\da-f]{8}-[\da-f]{4}-4[\da-f]{3}-[89ab][\da-f]{3}-[\da-f]{12}$/.test(text);
    console.error("x".repeat(10_000), { large: 2n ** 64n });
    return tenon.ready("Globals", `${decoded} ${[...uuids].filter(isUuid).length}`);
  },
};

export default {
  reconcile(exercise, config) {
    const part = parts[exercise.spec.part];
    if (part) return part(exercise, config);
    tenon.apply(configMap("unwritten"));
    if (exercise.spec.part === "fail") throw new tenon.Failed("OnPurpose", "try again");
    throw new tenon.Invalid("NoSuchPart", "name another");
  },

  finalize(exercise) {
    tenon.apply(configMap("farewell", { to: exercise.metadata.name }), { retain: true });
    return tenon.ready();
  },
} satisfies tenon.Plugin<Exercise, Config>;
