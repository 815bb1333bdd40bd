use tenon_sdk::prelude::*;
use tenon_sdk::testing::{Ending, Test, assert_cases};

use crate::Greeter;

fn greeting(who: &str) -> Value {
    json!({
        "apiVersion": "example.com/v1",
        "kind": "Greeting",
        "metadata": {"name": "first"},
        "spec": {"who": who},
    })
}

#[test]
fn the_yaml_cases_pass() {
    assert_cases(env!("CARGO_MANIFEST_DIR"));
}

#[test]
fn the_config_map_greets() {
    let run = Test::<Greeter>::new().reconcile(greeting("Ada"));
    assert_eq!(run.outcome, Ending::Ready);
    let config_map = run.applied(&Kind::CONFIG_MAP.named("first"));
    assert_eq!(config_map["data"]["text"], "Hello, Ada");
    assert_eq!(run.status, json!({"configMap": "first"}));
}

#[test]
fn nothing_is_planned_for_nobody() {
    for who in ["", "  "] {
        let run = Test::<Greeter>::new().reconcile(greeting(who));
        assert_eq!(run.outcome, Ending::Invalid);
        assert_eq!(run.reason, "NobodyToGreet");
        assert_eq!(run.plan, []);
    }
}
