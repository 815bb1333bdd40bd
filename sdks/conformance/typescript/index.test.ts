// What tenon-sdk/testing shows of each function of the SDK.

import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { test } from "node:test";
import * as tenon from "tenon-sdk";
import { contentHash } from "tenon-sdk/kube";
import { call } from "tenon-sdk/testing";
import plugin, { type Exercise } from "./index.ts";

const named = (name: string, namespace?: string) => tenon.ref(tenon.CONFIG_MAP, name, namespace);

function exercise(part: string): Exercise {
  const metadata = { name: "first", namespace: "shop" };
  return { apiVersion: "example.com/v1", kind: "Exercise", metadata, spec: { part } };
}

function secret(namespace: string, name: string, labels = {}, stringData: object = { key: "é" }): tenon.Manifest {
  return { ...tenon.SECRET, metadata: { name, namespace, labels }, stringData };
}

test("reads are answered and noted", () => {
  const run = call(plugin.reconcile, exercise("read"), {
    given: [secret("vault", "token", { tier: "gold" }), secret("a", "z", { tier: "gold" }), secret("a", "b")],
    config: { colour: "red" },
    unserved: [{ apiVersion: "example.com/v1", kind: "Nothing" }],
  });
  const seen = { token: "é", listed: "z token", served: "true false", config: "red" };
  assert.deepEqual(run.applied(named("seen", "shop")).data, seen);
  assert.deepEqual(run.reads, ["get Secret vault/token", "list Secret * tier=gold", "serves Secret", "serves Nothing"]);
  assert.equal(call(plugin.reconcile, exercise("read"), { given: [secret("shop", "token")] }).outcome, "waiting");
});

test("a run holds every part of the plan", () => {
  const run = call(plugin.reconcile, exercise("write"));
  assert.equal(run.plan.map((entry) => entry.action).join(), "keep,apply,apply,apply,barrier,patch,remove,ownedBy");
  assert.deepEqual(run.plan[5], { action: "patch", target: named("patched"), fields: { data: { by: "plugin" } } });
  assert.deepEqual(run.conditions.Maybe, { status: undefined, reason: "Stated", message: "" });
  assert.deepEqual(run.events[1], { type: "Warning", reason: "Odd", message: "a Warning" });
  assert.deepEqual(call(plugin.finalize, exercise("any")).applied(named("farewell")).data, { to: "first" });
  assert.throws(() => run.applied(named("retained", "far")), /does not apply/);
});

test("a list obeys its selector", () => {
  const labels = { c: {}, a: { tier: "gold" }, b: { tier: "index", x: "" } };
  const given = [...Object.entries(labels).map(([name, its]) => secret("shop", name, its)), secret("far", "z")];
  const expected = { "": "a,b,c", tier: "a,b", "!tier": "c", "tier == index": "b", "tier!=gold": "b,c" };
  const sets = { "tier in (gold, index),x=": "b", "tier notin (gold,index)": "c" };
  for (const [selector, names] of Object.entries({ ...expected, ...sets })) {
    const listed = () => tenon.list(tenon.SECRET, { selector }).map((one) => one.metadata.name);
    assert.equal(call(() => tenon.ready("Listed", listed().join()), exercise(""), { given }).message, names);
  }
});

test("the clock and the seed are the test's", () => {
  const drawn = (seed: number) => {
    const run = call(plugin.reconcile, exercise("draw"), { seed, now: new Date(0) });
    assert.deepEqual(run.requeueAfter, { seconds: 86400 });
    return run.applied(named("drawn")).data as Record<string, string>;
  };
  assert.equal(drawn(1).day, "1970-01-01");
  assert.equal(drawn(1).password, drawn(1).password);
  assert.notEqual(drawn(1).password, drawn(2).password);
});

test("replies are given and sends are noted", () => {
  const link = '</apps?page=1>; rel="next-archive", <https://far/apps?at=c>; rel="next last"';
  const api = {
    "GET /orgs/a%20b": { status: 404 },
    "GET /apps": { json: [{ name: "a" }], headers: { "X-Total-Count": "3" } },
    "GET /apps?q=%C3%A9%26&page=2": { json: [{ name: "b" }], headers: { Link: link } },
    "GET /apps?at=c": { body: '[{"name": "c"}]' },
  };
  const run = call(plugin.reconcile, exercise("http"), { replies: { api } });
  assert.deepEqual([run.reason, run.message, run.reads[0]], ["Creating", "pending", "api GET /orgs/a%20b"]);
  assert.deepEqual(
    run.sends.map((sent) => [sent.request, sent.body, sent.receipt?.name]),
    [
      ["POST /orgs", '{"name":"a b"}', undefined],
      ["POST /apps", '{"name":"mine"}', "receipt"],
    ],
  );
  const given = [secret("shop", "receipt", {}, { state: "answered", status: "201", body: '{"token": "t"}' })];
  const answered = call(plugin.reconcile, exercise("http"), { replies: { api }, given });
  assert.deepEqual(answered.applied(named("app")).data, { token: "t", names: "a b c" });
  assert.throws(() => call(plugin.reconcile, exercise("http")), /has no reply to "GET \/orgs/);
});

test("only an integer that a number cannot hold is a bigint, and text stays text", () => {
  const config = {
    all: [2n ** 53n + 1n, -(2n ** 63n), 2 ** 53 - 1, 1e300, 0.5, 'a"9007199254740993', "bigint:1", null],
  };
  const echo = (_: Exercise, status: object) => {
    tenon.setStatus(status);
    return tenon.ready();
  };
  assert.deepEqual(call(echo, exercise(""), { config }).status, config);
});

test("the hash is SHA-256 at every length around a block's end", () => {
  for (let length = 0; length < 200; length++) {
    const [part, size] = [Buffer.alloc(length, length), Buffer.from([0, 0, 0, 0, 0, 0, 0, length])];
    assert.equal(contentHash(part), createHash("sha256").update(size).update(part).digest("hex"));
  }
});

test("an error reaches the test, and a call with no host says what to do", () => {
  assert.throws(() => call(plugin.reconcile, exercise("crash")), RangeError);
  assert.throws(() => tenon.barrier(), /use call from tenon-sdk\/testing/);
});
