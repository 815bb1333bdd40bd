//! What `tenon_sdk::testing::Test` shows of a call.

use std::sync::Barrier;
use std::time::Duration;

use tenon_sdk::cluster::Scope;
use tenon_sdk::plan::Options;
use tenon_sdk::prelude::*;
use tenon_sdk::testing::{Condition, Ending, Entry, Read, Test};

/// Defines a plugin whose `reconcile` is this expression.
macro_rules! plugin {
    ($name:ident, |$object:pat_param, $config:pat_param| $body:expr) => {
        struct $name;

        impl Plugin for $name {
            type Object = Object;
            type Config = Value;

            fn reconcile($object: Object, $config: Value) -> Result<Outcome> {
                $body
            }

            fn finalize(_: Object, _: Value) -> Result<Outcome> {
                Err(waiting("InUse", "a client is left"))
            }
        }
    };
}

fn config_map(namespace: &str, name: &str, labels: Value) -> Value {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name, "namespace": namespace, "labels": labels}})
}

fn parent(name: &str) -> Value {
    json!({"apiVersion": "a.test/v1", "kind": "Thing", "metadata": {"name": name, "namespace": "shop"}})
}

#[test]
fn a_run_holds_every_part_of_the_plan() {
    plugin!(Planner, |_, _| {
        plan::apply_with(&config_map("far", "a", json!({})), Options::new().retain().if_absent())?;
        plan::barrier();
        plan::keep(&Kind::SECRET.named("b"));
        plan::patch(&Kind::JOB.named("c"), &json!({"spec": {"suspend": true}}))?;
        plan::delete(&Kind::JOB.named("d").in_namespace("far"));
        plan::owned_by(&Kind::NAMESPACE.named("e"));
        plan::set_status(&json!({"first": true}))?;
        plan::set_status(&json!({"last": true}))?;
        plan::set_condition("Synced", true, "Early", "");
        plan::set_condition("Synced", None, "Asking", "no answer yet");
        plan::event("Fine", "");
        plan::warning("Odd", "");
        [60, 5, 30].map(Duration::from_secs).into_iter().for_each(plan::requeue_after);
        Ok(Outcome::progressing("Rolling", "1 of 2"))
    });
    let run = Test::<Planner>::new().reconcile(parent("p"));
    assert_eq!((run.outcome, &*run.reason, &*run.message), (Ending::Progressing, "Rolling", "1 of 2"));
    let applied = config_map("far", "a", json!({}));
    assert_eq!(
        run.plan,
        [
            Entry::Apply { object: applied.clone(), options: vec!["ifAbsent".into(), "retain".into()] },
            Entry::Barrier,
            Entry::Keep(Kind::SECRET.named("b")),
            Entry::Patch { target: Kind::JOB.named("c"), fields: json!({"spec": {"suspend": true}}) },
            Entry::Delete(Kind::JOB.named("d").in_namespace("far")),
            Entry::OwnedBy(Kind::NAMESPACE.named("e")),
        ]
    );
    assert_eq!(run.applied(&Kind::CONFIG_MAP.named("a").in_namespace("far")), &applied);
    assert!(std::panic::catch_unwind(|| run.applied(&Kind::CONFIG_MAP.named("a"))).is_err());
    assert_eq!((&run.status, run.requeue_after), (&json!({"last": true}), Some(Duration::from_secs(5))));
    let asking = Condition { status: None, reason: "Asking".into(), message: "no answer yet".into() };
    assert_eq!(run.conditions["Synced"], asking);
    let events: Vec<_> = run.events.iter().map(|event| (&*event.reason, event.is_warning)).collect();
    assert_eq!(events, [("Fine", false), ("Odd", true)]);
    assert_eq!(Test::<Planner>::new().finalize(parent("p")).reason, "InUse");
}

#[test]
fn a_read_finds_the_latest_given_object_of_its_namespace_and_is_recorded() {
    const WIDGET: Kind = Kind::new("a.test/v1", "Widget");
    plugin!(Reader, |object, _| {
        let token = cluster::get::<Secret>(&Kind::SECRET.named("db"))?.and_then(|secret| secret.text("token"));
        let others = [Kind::SECRET.named("far"), Kind::NAMESPACE.named("shop"), object.reference()];
        let exist = others.map(|other| cluster::exists(&other));
        plan::set_status(&json!([token, exist, cluster::serves(&WIDGET), cluster::serves(&Kind::JOB)]))?;
        Ok(Outcome::ready())
    });
    let secret = |namespace: &str, name: &str, token: &str| json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name, "namespace": namespace}, "stringData": {"token": token}});
    let run = Test::<Reader>::new()
        .given(secret("shop", "db", "old"))
        .given(secret("shop", "db", "new"))
        .given(secret("far", "far", "other"))
        .given(json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "shop"}}))
        .unserved(WIDGET)
        .reconcile(parent("p"));
    assert_eq!(run.status, json!(["new", [false, true, true], false, true]));
    assert_eq!((&run.reads[0], &run.reads[4]), (&Read::Get(Kind::SECRET.named("db")), &Read::Serves(WIDGET)));
}

#[test]
fn a_list_is_sorted_and_obeys_its_scope_and_selector() {
    plugin!(Lister, |_, config| {
        let scope =
            config["in"].as_str().map_or(Scope::Own, |name| if name == "*" { Scope::All } else { Scope::In(name) });
        let found = cluster::list::<Object>(&Kind::CONFIG_MAP, scope, config["selector"].as_str().unwrap_or_default())?;
        Ok(Outcome::ready_because("Listed", found.iter().map(Object::name).collect::<String>()))
    });
    for (config, expected) in [
        (json!({}), "abc"),
        (json!({"in": "far"}), "z"),
        (json!({"in": "*"}), "zabc"),
        (json!({"selector": "tier"}), "ab"),
        (json!({"selector": "!tier"}), "c"),
        (json!({"selector": "tier=gold"}), "a"),
        (json!({"selector": "tier == index"}), "b"),
        (json!({"selector": "tier!=gold"}), "bc"),
        (json!({"selector": "tier in (gold, index),a.io/b="}), "b"),
        (json!({"selector": "tier notin (gold,index)"}), "c"),
    ] {
        let run = Test::<Lister>::new()
            .given(config_map("shop", "c", json!({})))
            .given(config_map("shop", "a", json!({"tier": "gold"})))
            .given(config_map("shop", "b", json!({"tier": "index", "a.io/b": ""})))
            .given(config_map("far", "z", json!({})))
            .config(&config)
            .reconcile(parent("p"));
        assert_eq!(run.message, expected, "{config}");
    }
}

#[test]
fn the_clock_and_the_seed_are_the_tests() {
    plugin!(Drawer, |_, _| {
        let [first, second] = [tenon_sdk::random::password(40)?, tenon_sdk::random::password(40)?];
        assert_ne!(first, second);
        plan::set_status(&json!({"password": first, "at": tenon_sdk::now()}))?;
        Ok(Outcome::ready())
    });
    let status = |test: Test<Drawer>| test.reconcile(parent("p")).status;
    assert_eq!(status(Test::new())["at"], "2030-01-01T00:00:00Z");
    assert_eq!(status(Test::new().now("2031-02-03T04:05:06Z".parse().unwrap()))["at"], "2031-02-03T04:05:06Z");
    assert_eq!(status(Test::new().seed(1)), status(Test::new().seed(1)));
    assert_ne!(status(Test::new().seed(1)), status(Test::new().seed(2)));
}

#[test]
fn calls_on_two_threads_at_once_do_not_see_each_other() {
    static BOTH_ARE_CALLING: Barrier = Barrier::new(2);
    plugin!(Keeper, |object, _| {
        BOTH_ARE_CALLING.wait();
        plan::keep(&Kind::SECRET.named(object.name()));
        BOTH_ARE_CALLING.wait();
        Ok(Outcome::ready())
    });
    let threads = ["a", "b"].map(|name| std::thread::spawn(move || Test::<Keeper>::new().reconcile(parent(name)).plan));
    let plans = threads.map(|thread| thread.join().unwrap());
    assert_eq!(plans, ["a", "b"].map(|name| [Entry::Keep(Kind::SECRET.named(name))]));
}

#[test]
#[should_panic = "call the plugin through tenon_sdk::testing::Test"]
fn a_plan_entry_outside_a_test_is_a_panic_that_says_what_to_do_even_after_a_call_that_panicked() {
    plugin!(Crasher, |_, _| panic!("on purpose"));
    assert!(std::panic::catch_unwind(|| Test::<Crasher>::new().reconcile(parent("p"))).is_err());
    plan::barrier();
}
