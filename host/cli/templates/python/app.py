"""Keeps a ConfigMap with a greeting for each Greeting."""

# Import everything up here: a running plugin has no files to import from.
import tenon


def reconcile(greeting: tenon.Json, config: tenon.Json) -> tenon.Outcome:
    """States all that should exist, every time. The host writes what differs, and prunes what is left out."""
    name, who = greeting["metadata"]["name"], greeting["spec"]["who"].strip()
    if not who:
        raise tenon.Invalid("NobodyToGreet", "spec.who is empty: name someone")
    tenon.apply(
        {
            "apiVersion": "v1",
            "kind": "ConfigMap",
            "metadata": {"name": name},
            "data": {"text": f"Hello, {who}"},
        }
    )
    tenon.set_status({"configMap": name})
    return tenon.Ready()


Reconciler = tenon.export(reconcile)
