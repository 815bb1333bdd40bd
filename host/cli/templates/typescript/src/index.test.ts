import assert from "node:assert/strict";
import { test } from "node:test";
import { CONFIG_MAP, ref } from "tenon-sdk";
import { assertCases, call } from "tenon-sdk/testing";
import plugin, { type Greeting } from "./index.ts";

function greeting(who: string): Greeting {
  return { apiVersion: "example.com/v1", kind: "Greeting", metadata: { name: "first" }, spec: { who } };
}

test("the YAML cases pass", () => assertCases());

test("the ConfigMap greets", () => {
  const run = call(plugin.reconcile, greeting(" Ada "));
  assert.equal(run.outcome, "ready");
  assert.deepEqual(run.applied(ref(CONFIG_MAP, "first")).data, { text: "Hello, Ada" });
  assert.deepEqual(run.status, { configMap: "first" });
});

test("nothing is planned for nobody", () => {
  const run = call(plugin.reconcile, greeting(" "));
  assert.deepEqual([run.outcome, run.reason, run.plan], ["invalid", "NobodyToGreet", []]);
});
