"""The conformance plugin in Python."""

import random
from datetime import timedelta

import tenon
from tenon_http import Request, path
from tenon_kube import content_hash, is_child_of, safe_label

TOKEN = tenon.Ref("v1", "Secret", "token", namespace="vault")


def config_map(name: str, **data: str) -> tenon.Json:
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": data}


def named(name: str) -> tenon.Ref:
    return tenon.Ref("v1", "ConfigMap", name)


def read(config: tenon.Json) -> tenon.Outcome:
    secret = tenon.get(TOKEN)
    if secret is None:
        tenon.apply(config_map("so-far"))
        raise tenon.Waiting("NoToken", "create it")
    listed = tenon.list_objects("v1", "Secret", namespace="*", selector="tier=gold")
    seen = {
        "token": tenon.secret_data(secret)["key"].decode(),
        "listed": " ".join(found["metadata"]["name"] for found in listed),
        "served": f"{tenon.serves('v1', 'Secret')} {tenon.serves('example.com/v1', 'Nothing')}".lower(),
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
    day = tenon.now().date().isoformat()
    drawn = tenon.get(named("drawn"))
    data = drawn["data"] if drawn else {}
    if data.get("day") != day:
        fresh = {"random": str(random.random()), "password": tenon.password(300)}
        repeated = "".join(key for key in fresh if fresh[key] == data.get(key))
        data = {**fresh, "day": day, "length": str(len(fresh["password"])), "repeated": repeated}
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


def pages() -> tenon.Outcome:
    found = Request("api", "GET", "/log", query={"size": 1}).read_pages_by("after", lambda page: page.get("next"))
    closed = Request("api", "GET", "/closed", headers={"X-Asker": "me"}, accept=[403]).read()
    return tenon.Ready(
        "Read", " ".join([*(page["name"] for page in found), str(closed.status), closed.headers["x-entry"]])
    )


def copy(exercise: tenon.Json) -> tenon.Outcome:
    text, live = exercise["spec"]["text"], tenon.get(tenon.Ref("v1", "Secret", "copy"))
    tenon.apply(tenon.secret_manifest("copy", {"text": text}))
    is_child = live is not None and is_child_of(live, exercise) and not is_child_of(exercise, live)
    status = {"number": exercise["spec"]["number"], "label": safe_label(text), "hash": content_hash(text)}
    tenon.set_status({**status, "isChild": is_child})
    return tenon.Ready("Copied", text)


def count() -> tenon.Outcome:
    listed = tenon.list_objects("v1", "ConfigMap")
    again = [tenon.get(named(one["metadata"]["name"])) or {} for one in listed]
    return tenon.Ready("Counted", f"{len(listed)} {sum(len(one['data']['text']) for one in again)}")


def reconcile(exercise: tenon.Json, config: tenon.Json) -> tenon.Outcome:
    part = exercise["spec"]["part"]
    if part == "crash":
        print("about to crash", end="")
        raise KeyError(tenon.secret_data(tenon.get(TOKEN) or {}).get("key", b"").decode())
    if part == "exit":
        raise SystemExit(3)
    if part == "nothing":
        return None  # type: ignore[return-value]
    if part == "garbled":
        return tenon.Ready("Garbled", "a\ud83eb")
    if part == "read":
        return read(config)
    if part == "copy":
        return copy(exercise)
    if simple := {"write": write, "draw": draw, "http": call_out, "pages": pages, "count": count}.get(part):
        return simple()
    tenon.apply(config_map("unwritten"))
    raise tenon.Failed("OnPurpose", "try again") if part == "fail" else tenon.Invalid("NoSuchPart", "name another")


def finalize(exercise: tenon.Json, config: tenon.Json) -> tenon.Outcome:
    tenon.apply(config_map("farewell", to=exercise["metadata"]["name"]), retain=True)
    return tenon.Ready()


Reconciler = tenon.export(reconcile, finalize)
