//! Small Plugins, revisions and verdicts. A module's digest is a word, such as `v1`.

use serde_json::{Value, json};
use tenon_core::json::merged;
use tenon_core::plan::Cause;
use tenon_core::spec::{PluginReason, Revision, Source, Status, Stored};
use tenon_core::{Plugin, Target, Version};
use tenon_engine::{Comparison, Difference, Effect};

use crate::kube::resources;
use crate::rollout::messages::Input;
use crate::rollout::state::Request;
use crate::rollout::verdict::{Objection, Verdict};

pub fn plugin(spec: Value) -> Plugin {
    let spec = merged(&json!({"reconciles": [{"apiVersion": "a.io/v1", "kind": "A"}]}), &spec);
    Plugin { name: "p".into(), spec: serde_json::from_value(spec).unwrap() }
}

/// The Plugin has this spec, and its ConfigMap this module.
pub fn request(module: &str, spec: Value) -> Input {
    Input::Requested(Request {
        keys: None,
        plugin: plugin(spec).into(),
        generation: None,
        config_map: Some(Version(module.into())),
    })
}

pub fn id(module: &str) -> String {
    plugin(json!({})).spec.behaviour().revision(module)
}

pub fn revision(module: &str) -> Revision {
    Revision { revision: id(module), digest: module.into(), source: Source::ConfigMap }
}

/// The status after these modules were accepted, the latest first.
pub fn status_with(modules: &[&str]) -> Status {
    let entry = |module: &&str| Stored::of(&revision(module), &plugin(json!({})).spec.behaviour());
    Status {
        active: modules.first().map(|module| revision(module)),
        history: modules.iter().map(entry).collect(),
        tried: Some(Default::default()),
        ..Status::default()
    }
}

pub fn objection(revision: &str, reason: PluginReason) -> Objection {
    Objection {
        revision: revision.into(),
        reason,
        message: "no".into(),
        objects: None,
        losses: None,
        sends: 0,
        rollout: None,
    }
}

pub fn objected(revision: &str, reason: PluginReason) -> Verdict {
    Verdict::Objected { objection: objection(revision, reason), is_transient: false }
}

/// What comparing one object showed.
#[derive(Clone, Copy, Debug)]
pub enum Seen {
    Fine,
    Fails,
    ClusterFails,
    /// Both revisions fail on a read of an outside service.
    Unreachable,
    Deletes,
    Sends,
    /// Neither revision got far, as when an input is missing.
    BothWait,
    CandidateWaits,
}

pub fn target(index: usize) -> Target {
    resources::config_maps().target("n", &format!("o{index}"))
}

pub fn comparison(seen: Seen) -> Comparison {
    let fails = matches!(seen, Seen::Fails | Seen::ClusterFails | Seen::Unreachable);
    let loss = Difference { target: target(99), effect: Effect::Delete, before: None, after: Default::default() };
    Comparison {
        differences: Vec::from_iter(matches!(seen, Seen::Deletes).then_some(loss)),
        sends: Vec::from_iter(matches!(seen, Seen::Sends).then(Default::default)),
        failure: fails.then(|| Cause { reason: "Broken".into(), message: "why".into() }),
        is_transient: matches!(seen, Seen::ClusterFails | Seen::Unreachable),
        is_unreachable: matches!(seen, Seen::Unreachable),
        is_changed: false,
        reply_scrubber: Default::default(),
        active_is_complete: !matches!(seen, Seen::BothWait | Seen::Unreachable),
        candidate_is_complete: matches!(seen, Seen::Fine | Seen::Deletes | Seen::Sends),
    }
}
