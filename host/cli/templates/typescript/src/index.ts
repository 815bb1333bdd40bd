// Keeps a ConfigMap with a greeting for each Greeting.

import { apply, Invalid, type KubeObject, type Outcome, type Plugin, ready, setStatus } from "tenon-sdk";

export interface Greeting extends KubeObject {
  spec: { who: string };
}

/** States all that should exist, every time. The host writes what differs, and prunes what is left out. */
function reconcile(greeting: Greeting): Outcome {
  const { name } = greeting.metadata;
  const who = greeting.spec.who.trim();
  if (!who) {
    throw new Invalid("NobodyToGreet", "spec.who is empty: name someone");
  }
  apply({
    apiVersion: "v1",
    kind: "ConfigMap",
    metadata: { name },
    data: { text: `Hello, ${who}` },
  });
  setStatus({ configMap: name });
  return ready();
}

export default { reconcile } satisfies Plugin<Greeting>;
