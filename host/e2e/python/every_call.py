"""Uses all of tenon.py and tenon_http.py. A Greeting's `who` says which part."""

import random
import secrets
from datetime import datetime, timedelta, timezone

import tenon
from tenon_http import Request, path


def config_map(name: str, **data: str) -> tenon.Json:
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": data}


def named(name: str) -> tenon.Ref:
    return tenon.Ref("v1", "ConfigMap", name)


def read(config: tenon.Json) -> tenon.Outcome:
    secret = tenon.get(tenon.Ref("v1", "Secret", "token", namespace="vault"))
    if secret is None:
        tenon.apply(config_map("so-far"))
        raise tenon.Waiting("NoToken", "create it")
    listed = tenon.list_objects("v1", "Secret", namespace="*", selector="tier=gold")
    seen = {
        "token": tenon.secret_data(secret)["key"].decode(),
        "listed": " ".join(found["metadata"]["name"] for found in listed),
        "served": f"{tenon.serves('v1', 'Secret')} {tenon.serves('example.com/v1', 'Nothing')}",
        "config": config["colour"],
    }
    tenon.apply(config_map("seen", **seen))
    return tenon.Ready("Seen", "all is read")


def write() -> tenon.Outcome:
    tenon.keep(named("so-far"))
    tenon.apply(config_map("retained"), retain=True)
    tenon.apply(config_map("theirs", by="plugin"), if_absent=True)
    tenon.apply({**config_map("held"), "metadata": {"name": "held", "finalizers": ["example.com/x"]}}, verbatim=True)
    tenon.barrier()
    tenon.patch(named("patched"), {"data": {"by": "plugin"}})
    tenon.delete(named("doomed"))
    tenon.owned_by(named("owner"))
    for kind, status in (("Yes", True), ("No", False), ("Maybe", None)):
        tenon.set_condition(kind, status, "Stated", "")
    tenon.event("Fine", "a Normal one")
    tenon.warning("Odd", "a Warning")
    return tenon.Progressing("Writing", "not yet")


def draw() -> tenon.Outcome:
    day = datetime.now(timezone.utc).date().isoformat()
    drawn = tenon.get(named("drawn"))
    data = drawn["data"] if drawn else {}
    if data.get("day") != day:
        fresh = {"random": str(random.random()), "secrets": secrets.token_hex()}
        data = {**fresh, "day": day, "repeated": " ".join(key for key in fresh if fresh[key] == data.get(key))}
    tenon.apply({**config_map("drawn", **data), "immutable": True}, recreate=True)
    tenon.requeue_after(timedelta(days=1))
    return tenon.Ready()


def call_out() -> tenon.Outcome:
    if Request("api", "GET", path("orgs", "a b")).read_json() is None:
        Request("api", "POST", "/orgs", json={"name": "a b"}, accept=[409]).send()
    apps = Request("api", "GET", "/apps", query={"q": "é&"}, max_age=timedelta(minutes=1)).read_pages()
    receipt = tenon.Ref("v1", "Secret", "receipt")
    made = Request("api", "POST", "/apps", json={"name": "mine"}).send_once(receipt)
    if made.state == "unknown":
        for app in apps:
            if app["name"] == "mine":
                Request("api", "DELETE", path("apps", app["id"])).send()
        tenon.barrier()
        tenon.delete(receipt)
    if made.response is None:
        raise tenon.Waiting("Creating", made.state)
    tenon.apply(config_map("app", token=made.response.json()["token"], names=" ".join(app["name"] for app in apps)))
    return tenon.Ready()


def reconcile(greeting: tenon.Json, config: tenon.Json) -> tenon.Outcome:
    who = greeting["spec"]["who"]
    if who == "crash":
        print("about to crash", end="")
        raise KeyError("no such key")
    if who == "http":
        return call_out()
    if who == "exit":
        raise SystemExit(3)
    if who == "fail":
        raise tenon.Failed("OnPurpose", "try again")
    if who == "nothing":
        return None  # type: ignore[return-value]
    return read(config) if who == "read" else write() if who == "write" else draw()


def finalize(greeting: tenon.Json, config: tenon.Json) -> tenon.Outcome:
    tenon.apply(config_map("farewell", to=greeting["metadata"]["name"]), retain=True)
    return tenon.Ready()


Reconciler = tenon.export(reconcile, finalize)
