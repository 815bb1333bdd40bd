from pathlib import Path

import pytest

import app
from tenon import Ref
from tenon_testing import assert_cases, call


def greeting(who):
    return {"apiVersion": "example.com/v1", "kind": "Greeting", "metadata": {"name": "first"}, "spec": {"who": who}}


def test_the_yaml_cases_pass():
    assert_cases(Path(__file__).parent.parent)


@pytest.mark.parametrize(("who", "text"), [("Ada", "Hello, Ada"), ("  Ada ", "Hello, Ada")])
def test_the_config_map_greets(who, text):
    run = call(app.reconcile, greeting(who))
    assert run.outcome == "ready"
    assert run.applied(Ref("v1", "ConfigMap", "first"))["data"] == {"text": text}
    assert run.status == {"configMap": "first"}


def test_nothing_is_planned_for_nobody():
    run = call(app.reconcile, greeting(" "))
    assert (run.outcome, run.reason) == ("invalid", "NobodyToGreet")
    assert run.plan == []
