"""What `tenon_testing.call` shows of each function of the SDK."""

from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta
from threading import Barrier

import pytest

import app
import tenon
from tenon import Ref
from tenon_http import Request
from tenon_testing import Entry, Listed, Reply, Requested, Served, call


def exercise(part):
    metadata = {"name": "first", "namespace": "shop"}
    return {"apiVersion": "example.com/v1", "kind": "Exercise", "metadata": metadata, "spec": {"part": part}}


def secret(namespace, name, **labels):
    metadata = {"name": name, "namespace": namespace, "labels": labels}
    return {"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": {"key": "é"}}


def test_reads_are_answered_and_noted():
    given = [secret("vault", "token", tier="gold"), secret("a", "z", tier="gold"), secret("a", "b")]
    missing = ("example.com/v1", "Nothing")
    run = call(app.reconcile, exercise("read"), given=given, config={"colour": "red"}, unserved=[missing])
    assert (run.outcome, run.reason, run.message) == ("ready", "Seen", "all is read")
    seen = {"token": "é", "listed": "z token", "served": "true false", "config": "red"}
    assert run.applied(Ref("v1", "ConfigMap", "seen", "shop"))["data"] == seen
    token = Ref("v1", "Secret", "token", "vault")
    assert run.reads == [token, Listed("v1", "Secret", "*", "tier=gold"), Served("v1", "Secret"), Served(*missing)]
    assert call(app.reconcile, exercise("read"), given=[secret("shop", "token")]).outcome == "waiting"


def test_a_run_holds_every_part_of_the_plan():
    run = call(app.reconcile, exercise("write"))
    assert [entry.action for entry in run.plan] == [
        "keep",
        "apply",
        "apply",
        "apply",
        "barrier",
        "patch",
        "delete",
        "owned_by",
    ]
    assert [entry.options for entry in run.plan[1:4]] == [("retain",), ("ifAbsent",), ("verbatim",)]
    assert run.plan[5] == Entry("patch", app.named("patched"), {"data": {"by": "plugin"}})
    assert {kind: one.status for kind, one in run.conditions.items()} == {"Yes": True, "No": False, "Maybe": None}
    assert run.events == [("Normal", "Fine", "a Normal one"), ("Warning", "Odd", "a Warning")]
    assert call(app.reconcile, exercise("draw")).requeue_after == timedelta(days=1)
    assert call(app.finalize, exercise("any")).applied(app.named("farewell"))["data"] == {"to": "first"}
    with pytest.raises(AssertionError, match="does not apply"):
        run.applied(Ref("v1", "ConfigMap", "retained", "far"))


@pytest.mark.parametrize(
    ("selector", "names"),
    [
        ("", "abc"),
        ("tier", "ab"),
        ("!tier", "c"),
        ("tier=gold", "a"),
        ("tier == index", "b"),
        ("tier!=gold", "bc"),
        ("tier in (gold, index),x=", "b"),
        ("tier notin (gold,index)", "c"),
    ],
)
def test_a_list_obeys_its_selector(selector, names):
    def lister(_object, _config):
        found = tenon.list_objects("v1", "Secret", selector=selector)
        return tenon.Ready("Listed", "".join(one["metadata"]["name"] for one in found))

    given = [secret("shop", "c"), secret("shop", "a", tier="gold"), secret("shop", "b", tier="index", x="")]
    assert call(lister, exercise(""), given=[*given, secret("far", "z")]).message == names


def test_the_clock_and_the_seed_are_the_tests_even_on_two_threads_at_once():
    both_are_calling, then = Barrier(2), datetime(2031, 2, 3)

    def drawer(_object, _config):
        both_are_calling.wait()
        tenon.set_status({"password": tenon.password(300), "at": tenon.now().isoformat()})
        both_are_calling.wait()
        return tenon.Ready()

    with ThreadPoolExecutor(2) as pool:
        statuses = list(pool.map(lambda seed: call(drawer, exercise(""), seed=seed, now=then).status, [1, 2, 1, 1]))
    assert statuses[0] == statuses[2] == statuses[3] != statuses[1]
    assert (statuses[0]["at"], len(statuses[0]["password"])) == ("2031-02-03T00:00:00+00:00", 300)


def test_an_exception_reaches_the_test_and_a_call_with_no_host_says_what_to_do():
    with pytest.raises(KeyError):
        call(app.reconcile, exercise("crash"))
    with pytest.raises(BaseException, match=r"through tenon_testing\.call"):
        tenon.barrier()


def test_replies_are_given_and_sends_are_noted():
    replies = {
        ("api", "GET /orgs/a%20b"): Reply(404),
        ("api", "GET /apps"): Reply(200, [{"name": "a"}], {"X-Total-Count": "2"}),
        ("api", "GET /apps?q=%C3%A9%26&page=2"): Reply(
            200, [{"name": "b"}], {"Link": '</apps?page=1>; rel="next-archive"'}
        ),
    }
    run = call(app.reconcile, exercise("http"), replies=replies)
    assert (run.reason, run.message, run.reads[0]) == ("Creating", "pending", Requested("api", "GET /orgs/a%20b"))
    assert [(sent.request, sent.json(), sent.receipt) for sent in run.sends] == [
        ("POST /orgs", {"name": "a b"}, None),
        ("POST /apps", {"name": "mine"}, Ref("v1", "Secret", "receipt")),
    ]
    answered = {"state": "answered", "status": "201", "location": "", "body": '{"token": "t"}'}
    receipt = {**secret("shop", "receipt"), "stringData": answered}
    run = call(app.reconcile, exercise("http"), replies=replies, given=[receipt])
    assert run.applied(Ref("v1", "ConfigMap", "app"))["data"] == {"token": "t", "names": "a b"}


def test_a_cursor_is_followed_and_a_redirect_fails_with_no_query_in_its_message():
    def follow(_exercise, _config):
        pages = Request("api", "GET", "/a", query={"key": "s3cret"}).read_pages_by("after", lambda it: it.get("next"))
        return tenon.Ready("Read", str(len(pages)))

    first = {("api", "GET /a?key=s3cret"): Reply(200, {"next": "x"})}
    assert call(follow, exercise(""), replies={**first, ("api", "GET /a"): Reply(200, {})}).message == "2"
    run = call(follow, exercise(""), replies={**first, ("api", "GET /a"): Reply(302)})
    assert (run.outcome, run.reason, "s3cret" in run.message) == ("failed", "UnexpectedStatus", False)
