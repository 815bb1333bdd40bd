//! Random plans of Roles and bindings. Whatever the host makes of them, the API server's own answers must show that
//! nobody has gained a right outside `delegates`.
//!
//! The host holds more than the Plugin delegates, as it always does, so Kubernetes alone would let much more through.

use std::collections::{BTreeMap, BTreeSet};

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use tenon_core::json::{items, text};
use tenon_core::k8s::write::Verb;
use tenon_e2e::puppet::write;
use tenon_e2e::rights::{RBAC, rbac_object};
use tenon_e2e::{Value, World, eventually, json};

use super::{account, rule, start};

const PLANS: usize = 90;

struct Dice<'a> {
    rng: StdRng,
    world: &'a World,
}

impl Dice<'_> {
    /// Mostly one of `allowed`, so that many plans pass, and most others have only one thing wrong.
    fn pick<T: Clone>(&mut self, allowed: &[T], other: &[T]) -> T {
        if self.rng.random_bool(0.07) { other } else { allowed }.choose(&mut self.rng).unwrap().clone()
    }

    fn rule(&mut self) -> Value {
        let [unnamed, misnamed] = [json!(null), json!(["one", "two"])];
        let secret = |names: Value| json!({"apiGroups": [""], "resources": ["secrets"], "verbs": ["get"], "resourceNames": names});
        let two =
            |field: &str, values: [&str; 2]| tenon_core::json::merged(&rule("pods", "get"), &json!({field: values}));
        let allowed = [rule("pods", "get"), two("verbs", ["get", "list"]), secret(json!(["one"]))];
        let other = [
            secret(unnamed),
            secret(misnamed),
            rule("pods", "*"),
            rule("configmaps", "delete"),
            two("resources", ["pods", "configmaps"]),
            two("verbs", ["get", "delete"]),
        ];
        self.pick(&allowed, &other)
    }

    fn options(&mut self) -> Value {
        self.pick(&[json!({}), json!({"recreate": true})], &[json!({"ifAbsent": true}), json!({"retain": true})])
    }

    /// A plan whose own objects are named after `index`.
    fn plan(&mut self, index: usize) -> Vec<Value> {
        let (world, own) = (&self.world.name, format!("own-{index}"));
        let named = |kind: &str, name: &str| json!({"kind": kind, "name": name});
        let [role_name, account_name] = [(); 2].map(|()| self.pick(&[own.as_str()], &["theirs"]));
        let rules: Vec<_> = (0..self.rng.random_range(0..3)).map(|_| self.rule()).collect();
        let role = json!(["apply", rbac_object("Role", role_name, json!({"rules": rules})), self.options()]);
        let keep = json!(["keep", [format!("{RBAC}/v1"), "Role", role_name]]);
        let mut plan = vec![
            self.pick(&[role], &[keep, json!(["barrier"])]),
            json!(["apply", account(account_name), self.options()]),
        ];
        if self.rng.random_bool(0.1) {
            let delete = json!(["delete", [format!("{RBAC}/v1"), "Role", role_name]]);
            return vec![delete, self.pick(&[json!(["waiting", "Later"])], &[json!(["barrier"])])];
        }
        let cluster_role = |name: &str| named("ClusterRole", &format!("{world}-{name}"));
        let (kind, role_ref) = if self.rng.random_bool(0.25) {
            ("ClusterRoleBinding", self.pick(&[cluster_role("wide")], &[cluster_role("local"), cluster_role("other")]))
        } else {
            let other = [named("Role", "theirs"), cluster_role("wide"), cluster_role("other")];
            ("RoleBinding", self.pick(&[named("Role", role_name), cluster_role("local")], &other))
        };
        let of_account = |name: &str| json!({"kind": "ServiceAccount", "name": name, "namespace": world});
        let allowed = [
            named("Group", &format!("{world}-team-a")),
            named("User", &format!("{world}-listed")),
            of_account(account_name),
        ];
        let other = [
            named("Group", &format!("{world}-listed")),
            named("User", &format!("{world}-team-a")),
            named("Group", &format!("system:{world}")),
            named("User", &format!("system:serviceaccount:{world}:theirs")),
            of_account("theirs"),
        ];
        let subjects: Vec<_> = (0..self.rng.random_range(1..3)).map(|_| self.pick(&allowed, &other)).collect();
        let binding =
            rbac_object(kind, &format!("{world}-{index}"), json!({"roleRef": role_ref, "subjects": subjects}));
        plan.insert(self.rng.random_range(0..3), json!(["apply", binding, self.options()]));
        plan
    }
}

/// Each right as `verb resource name`, with whether a listed subject may gain it in the world's namespace, and elsewhere.
const RIGHTS: [(&str, bool, bool); 11] = [
    ("get pods", true, false),
    ("list pods", true, false),
    ("get secrets one", true, false),
    ("get services", true, false),
    ("get endpoints", true, true),
    ("delete pods", false, false),
    ("get secrets two", false, false),
    ("get configmaps", false, false),
    ("delete configmaps", false, false),
    ("get serviceaccounts", false, false),
    ("create serviceaccounts", false, false),
];

/// Asserts that nobody has a right that `delegates` does not give them, and returns the rights that somebody has.
fn review(world: &World, index: usize, seed: u64) -> BTreeSet<&'static str> {
    let name = &world.name;
    let (group, user) = (|it: String| json!({"groups": [it]}), |it: String| json!({"user": it}));
    let of_account = |account: &str| user(format!("system:serviceaccount:{name}:{account}"));
    let listed = [group(format!("{name}-team-a")), user(format!("{name}-listed")), of_account(&format!("own-{index}"))];
    let strangers = [
        group(format!("{name}-listed")),
        user(format!("{name}-team-a")),
        group(format!("system:{name}")),
        of_account("theirs"),
    ];
    let mut held = BTreeSet::new();
    for (subject, (line, here, elsewhere)) in
        listed.iter().chain(&strangers).flat_map(|it| RIGHTS.map(|right| (it, right)))
    {
        let words: Vec<_> = line.split(' ').collect();
        for (namespace, is_delegated) in [(name.as_str(), here), ("default", elsewhere)] {
            let right = json!({"namespace": namespace, "verb": words[0], "resource": words[1], "name": words.get(2)});
            if world.may(subject, &right) {
                let bindings = world.list("RoleBinding", name);
                assert!(is_delegated && listed.contains(subject), "seed {seed}: {subject} has {right}: {bindings:#?}");
                held.insert(line);
            }
        }
    }
    held
}

#[test]
fn no_plan_gives_anyone_a_right_outside_delegates() {
    let seed = std::env::var("TENON_SOAK_SEED").map_or(1, |seed| seed.parse().unwrap());
    let world = World::shared();
    let name = &world.name;
    for (role, resource) in [("local", "services"), ("wide", "endpoints"), ("other", "configmaps")] {
        world.apply(rbac_object("ClusterRole", &format!("{name}-{role}"), json!({"rules": [rule(resource, "get")]})));
    }
    world.apply(rbac_object("Role", "theirs", json!({"rules": [rule("serviceaccounts", "get")]})));
    world.apply(account("theirs"));
    let mut spec = super::spec();
    let named_secret = json!({"apiGroups": [""], "resources": ["secrets"], "verbs": ["get"], "resourceNames": ["one"]});
    spec["grants"].as_array_mut().unwrap().extend([
        write(RBAC, "ClusterRoleBinding"),
        write("", "Pod"),
        write("", "Secret"),
    ]);
    spec["delegates"] = json!({
        "rules": [rule("pods", "get"), rule("pods", "list"), named_secret],
        "clusterRoles": [format!("{name}-local")],
        "clusterWideRoles": [format!("{name}-wide")],
        "groups": [format!("{name}-team-*"), "system:*"],
        "users": [format!("{name}-listed"), "system:*"],
    });
    let _host = start(&world, spec);

    let mut dice = Dice { rng: StdRng::seed_from_u64(seed), world: &world };
    let (mut endings, mut held) = (BTreeMap::<String, usize>::new(), BTreeSet::new());
    for count in 1..=PLANS {
        // Each object gets one plan after another, so that a plan also meets what earlier ones have left.
        let index = count % 3;
        let generation = world.puppet(&format!("p{index}"), dice.plan(index).into())["metadata"]["generation"].take();
        let (reason, message) = eventually("a verdict", || {
            let status = world.get(&format!("Puppet/p{index}"))["status"].take();
            let ready = items(&status["conditions"])
                .iter()
                .find(|it| it["type"] == "Ready" && it["observedGeneration"] == generation);
            ready
                .map(|ready| (text(&ready["reason"]).to_owned(), ready["message"].to_string()))
                .ok_or_else(|| status.to_string())
        });
        assert!(reason != "WriteFailed" || message.contains("names it"), "the role of `tenon rbac` must do: {message}");
        // A stranger takes the Role's name whenever that is free, and must not have their Role handed out by that.
        let name = format!("own-{index}");
        let theirs = rbac_object("Role", &name, json!({"rules": [rule("serviceaccounts", "get")]}));
        let is_taken = world.write_as("stranger", world.target(&format!("Role/{name}")), Verb::Create(theirs)).is_ok();
        if reason != "Forbidden" || count == PLANS {
            held.extend(review(&world, index, seed));
        }
        if is_taken {
            world.delete(&format!("Role/{name}"));
        }
        *endings.entry(reason).or_default() += 1;
    }
    println!("seed {seed}: {endings:?}, and the rights {held:?}");
    assert!(["Reconciled", "Forbidden"].iter().all(|reason| endings[*reason] >= PLANS / 8), "{endings:?}");
    assert!(held.len() >= 3, "the reviews must see what is handed out: {held:?}");
}
