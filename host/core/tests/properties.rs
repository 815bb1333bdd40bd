//! Seeded and quick: odd plans stay within their grants, and no parser panics.

use std::collections::HashMap;
use std::sync::Arc;

use rand::SeedableRng;
use rand::rngs::StdRng;
use rand::seq::{IndexedMutRandom, IndexedRandom};
use serde_json::{Value, json};
use tenon_core::decide::change::{self, Change, Evidence, Found};
use tenon_core::decide::child::Family;
use tenon_core::k8s::object::LAST_APPLIED;
use tenon_core::plan::grants::Rights;
use tenon_core::plan::intent::Draft;
use tenon_core::plan::{Entry, ObjectRef, Outcome, Plan};
use tenon_core::{Kind, Object, Plugin, Resource, Selector, json, manifest, redact, units};

fn pick<T: Clone>(random: &mut StdRng, choices: &[T]) -> T {
    choices.choose(random).unwrap().clone()
}

fn resource(api_version: &str, kind: &str) -> Arc<Resource> {
    Arc::new(Resource {
        api_version: api_version.into(),
        kind: kind.into(),
        plural: String::new(),
        namespaced: true,
        has_status: false,
    })
}

fn odd_entry(random: &mut StdRng) -> Entry {
    let (api_version, kind) = pick(
        random,
        &[
            ("v1", "Secret"),
            ("v1", "Secret"),
            ("v1", "ConfigMap"),
            ("v1", "Pod"),
            ("rbac.authorization.k8s.io/v1", "Role"),
            ("/v1", "Secret"),
        ],
    );
    let namespace = pick(
        random,
        &[
            None,
            None,
            Some("shop"),
            Some("team-a"),
            Some("other"),
            Some("team-host"),
            Some(""),
            Some("*"),
            Some("team-a/../other"),
        ],
    );
    let name = pick(random, &["one", "one", "two", "", "..", "one/status", "one?x"]);
    let extra = pick(
        random,
        &[
            json!({}),
            json!({"data": {"k": "dg=="}}),
            json!({"type": "bootstrap.kubernetes.io/token"}),
            json!({"metadata": {"finalizers": ["x"], "ownerReferences": [{"uid": "x"}]}}),
            json!({"metadata": {"labels": {"tenon.dev/plugin": "x"}, "annotations": {"tenon.dev/adopt": "x"}}}),
            json!({"metadata": {"labels": []}}),
        ],
    );
    let target = ObjectRef {
        api_version: api_version.into(),
        kind: kind.into(),
        namespace: namespace.map(Into::into),
        name: name.into(),
    };
    let object = json::merged(
        &json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name, "namespace": namespace}}),
        &extra,
    )
    .to_string();
    let options = pick(
        random,
        &[None, Some(r#"{"retain": true}"#), Some(r#"{"ifAbsent": true}"#), Some(r#"{"recreate": true}"#)],
    )
    .map(Into::into);
    pick(
        random,
        &[
            Entry::Apply { object, options },
            Entry::Patch(target.clone(), extra.to_string()),
            Entry::Delete(target.clone()),
            Entry::Keep(target),
        ],
    )
}

/// A live object, and whether it is the parent's to overwrite.
fn odd_live(random: &mut StdRng) -> Option<(Value, bool)> {
    let child_of = |plugin, parent| json!({"metadata": {"labels": {"tenon.dev/plugin": plugin, "tenon.dev/parent": "u"}, "annotations": {"tenon.dev/parent-ref": parent}}});
    let (ours, consent) =
        (child_of("p", "Widget.a.io/shop/web"), json!({"metadata": {"annotations": {"tenon.dev/adopt": "p"}}}));
    let controlled = json!({"metadata": {"ownerReferences": [{"apiVersion": "a.io/v1", "kind": "Widget", "name": "other", "controller": true}]}});
    pick(
        random,
        &[
            None,
            Some((ours.clone(), true)),
            Some((consent.clone(), true)),
            Some((json!({}), false)),
            Some((child_of("q", "Widget.a.io/shop/web"), false)),
            Some((json::merged(&child_of("p", "Widget.a.io/shop/other"), &consent), false)),
            Some((json::merged(&ours, &controlled), false)),
            Some((json::merged(&consent, &controlled), false)),
        ],
    )
}

#[test]
fn no_plan_yields_a_write_outside_its_grants_or_over_what_is_not_the_parents() {
    let grants = json!([
        {"kind": "Secret", "access": "write"},
        {"kind": "Secret", "access": "write", "namespaces": ["team-*"], "names": ["one"]},
        {"kind": "ConfigMap", "access": "patch"},
        {"kind": "Pod", "access": "read"},
        {"apiGroup": "rbac.authorization.k8s.io", "kind": "Role", "access": "write"},
    ]);
    let plugin =
        Plugin { name: "p".into(), spec: serde_json::from_value(json!({"reconciles": [], "grants": grants})).unwrap() };
    let parent = resource("a.io/v1", "Widget").target("shop", "web");
    let rights = Rights { plugin: &plugin, host_namespace: "team-host", parent: &parent };
    let kinds = [("v1", "Secret"), ("v1", "ConfigMap"), ("v1", "Pod"), ("rbac.authorization.k8s.io/v1", "Role")];
    let served: HashMap<_, _> =
        kinds.map(|(api_version, kind)| (Kind::parse(api_version, kind).unwrap(), resource(api_version, kind))).into();

    let (mut random, mut writes) = (StdRng::seed_from_u64(1), 0);
    for _ in 0..60_000 {
        let plan = Plan {
            entries: (0..pick(&mut random, &[1, 1, 2])).map(|_| odd_entry(&mut random)).collect(),
            ..Plan::default()
        };
        let Ok(intent) =
            Draft::parse(plan, Outcome::Ready(None), rights).and_then(|draft| draft.check(&served, rights))
        else {
            continue;
        };
        for step in intent.steps() {
            let (target, live) = (&step.target, odd_live(&mut random));
            let parse = |live| {
                Object::parse(&target.resource, &json::merged(live, &json!({"metadata": {"name": "any"}})).to_string())
                    .unwrap()
            };
            let found = live.as_ref().map(|(live, _)| Found {
                live: parse(live).into(),
                was_read: false,
                has_other_parent: true,
                evidence: Evidence::Proven,
            });
            let parent = parse(&json!({"metadata": {"uid": "u"}}));
            let Ok(Some(change)) = change::decide(step, found, &Family::new(rights, &parent)) else { continue };
            writes += 1;
            let is_patch = matches!(change, Change::Patch { .. });
            let is_granted = match (target.resource.kind.as_str(), target.namespace.as_str(), target.name.as_str()) {
                ("Secret", "shop", "one" | "two") | ("Secret", "team-a", "one") => true,
                ("ConfigMap", "shop", "one" | "two") => is_patch,
                _ => false,
            };
            assert!(is_granted && (is_patch || live.is_none_or(|(_, is_ours)| is_ours)), "{target}: {change:?}");
            let body = change.body().cloned().unwrap_or_default();
            assert!(!body["metadata"].to_string().contains("\"x\""), "{body}");
            assert!(!target.resource.is_secret() || body["type"].is_null(), "{body}");
        }
    }
    assert!(writes > 300, "only {writes} plans came as far as a write");
}

#[test]
fn no_text_panics_a_parser() {
    let pieces = [
        "a",
        "9",
        "99999999999999999999",
        "é",
        "\u{feff}",
        " ",
        "\n",
        ",",
        "(",
        ")",
        "!",
        "=",
        " in ",
        "/",
        ".",
        "-",
        "s",
        "d",
        "Gi",
        "\"",
        "\\",
        "{",
        "[",
        ": ",
        "&a ",
        "*a",
        "Invalid value: ",
    ];
    let mut random = StdRng::seed_from_u64(2);
    let mut accepted = [0; 5];
    for length in (0..8).cycle().take(20_000) {
        let text: String = (0..length).map(|_| pick(&mut random, &pieces)).collect();
        let results = [
            text.parse::<Selector>().is_ok(),
            units::duration(&text).is_ok(),
            units::bytes(&text).is_ok(),
            Kind::parse(&text, "A").is_ok(),
            manifest::objects(&text).is_ok(),
        ];
        accepted.iter_mut().zip(results).for_each(|(count, is_ok)| *count += usize::from(is_ok));
        assert!(redact::strip_value(&text).len() <= text.len() * redact::MASK.len());
    }
    assert!(
        accepted.iter().all(|count| (1..20_000).contains(count)),
        "each parser must accept some and refuse some: {accepted:?}"
    );
}

#[test]
fn a_damaged_object_is_refused_or_reads_as_a_whole_parse_would_have_it() {
    let metadata = json!({"name": "a", "labels": {"k": "v\"é"}, "annotations": {LAST_APPLIED: "{}", "k": ""}, "managedFields": []});
    let whole = json!({"metadata": metadata, "type": "Opaque", "data": {"metadata": [1, null]}}).to_string();
    let (secrets, mut random, mut accepted) = (resource("v1", "Secret"), StdRng::seed_from_u64(3), 0);
    for _ in 0..20_000 {
        let mut damaged: Vec<_> = whole.chars().map(String::from).collect();
        *damaged.choose_mut(&mut random).unwrap() =
            pick(&mut random, &["", "x", "\"", "\\", "\\u0000", "{", "}", ",", ":", " ", "null"]).into();
        let Ok(object) = Object::parse(&secrets, &damaged.concat()) else { continue };
        let mut expected: Value = serde_json::from_str(&damaged.concat()).unwrap();
        let hidden = json!({"managedFields": null, "annotations": {LAST_APPLIED: null}});
        json::merge(&mut expected, &json!({"apiVersion": "v1", "kind": "Secret", "metadata": hidden}));
        json::object_mut(&mut expected["metadata"]).retain(|key, value| key != "annotations" || *value != json!({}));
        assert_eq!(object.value(), expected);
        assert_eq!(object.labels.get("k"), expected["metadata"]["labels"]["k"].as_str());
        accepted += 1;
    }
    assert!((1000..19_000).contains(&accepted), "{accepted}");
}
