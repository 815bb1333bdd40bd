//! The log of writes: one line for each request that changed something. It gives the paths of fields, and no value.

use std::fmt::Display;

use tenon_core::k8s::managed;
use tenon_core::k8s::write::{Verb, Write};
use tenon_core::message::clip;
use tenon_core::plan::request::CheckedRequest;
use tenon_core::{HOST_PREFIX, Object, Target, json};

use crate::context::Context;
use crate::propose::proposal::{MAX_SCRUBBED, Proposal};
use crate::why::Why;

/// How many fields a line names, and how long the path of one may be.
const FIELDS_NAMED: usize = 16;
const PATH_BYTES: usize = 200;

/// One line of the log.
pub struct WriteLine<'a> {
    /// The plugin that the host wrote for.
    pub plugin: &'a str,
    /// The revision that ran, if one did.
    pub revision: Option<&'a str>,
    /// The reconciled object.
    pub parent: &'a Target,
    /// What was done.
    pub verb: &'static str,
    /// What it was done to.
    pub target: &'a dyn Display,
    /// The reason for it.
    pub why: Why,
    /// The paths of the fields that changed, unless the whole object came or went.
    pub fields: Option<String>,
    /// For a repair, who had changed those fields.
    pub manager: Option<String>,
    /// For a send, the status of its reply, or 0 if none came.
    pub answer: Option<u16>,
}

impl<'a> WriteLine<'a> {
    /// For a patch of the host's own to one field of a parent, outside any run.
    pub fn of_bookkeeping(plugin: &'a str, parent: &'a Target, field: &str) -> Self {
        let (why, fields) = (Why::Bookkeeping, Some(field.into()));
        Self {
            plugin,
            revision: None,
            parent,
            verb: "update",
            target: parent,
            why,
            fields,
            manager: None,
            answer: None,
        }
    }

    fn of_run(context: &'a Context, verb: &'static str, target: &'a dyn Display, why: Why) -> Self {
        let (plugin, revision) =
            (&context.program.plugin.name, Some(&*context.program.revision).filter(|it| !it.is_empty()));
        Self { plugin, revision, parent: context.target, verb, target, why, fields: None, manager: None, answer: None }
    }

    /// Logs it at the default level.
    pub fn log(self) {
        let Self { plugin, revision, parent, verb, target, why, fields, manager, answer } = self;
        tracing::info!(plugin, revision, %parent, verb, %target, why = why.name(), fields, manager, answer, "wrote");
    }
}

/// Logs and counts a request to an outside service that has left, with the status of its reply if there was one.
pub fn sent(context: &Context, proposal: Option<&Proposal>, request: &CheckedRequest, status: Option<u16>) {
    context.cluster().note_write(Why::Send);
    // A path may hold a token, as that of a web hook does.
    let path = proposal.map(Proposal::scrubber).unwrap_or_default().scrub(&clip(request.path(), MAX_SCRUBBED));
    let target = format!("{} {} of the endpoint {}", request.method, clip(&path, PATH_BYTES), request.endpoint);
    WriteLine { answer: Some(status.unwrap_or_default()), ..WriteLine::of_run(context, "send", &target, Why::Send) }
        .log();
}

/// Logs and counts the patch that took a deleted parent's last finalizer off.
pub fn released(context: &Context) {
    context.cluster().note_write(Why::Bookkeeping);
    let line = WriteLine::of_run(context, "update", context.target, Why::Bookkeeping);
    WriteLine { fields: Some("metadata.finalizers".into()), ..line }.log();
}

/// Logs and counts a write that turned `before` into `after`.
pub fn written(
    context: &Context,
    proposal: Option<&Proposal>,
    (write, why): (&Write, Why),
    before: Option<&Object>,
    after: Option<&Object>,
) {
    context.cluster().note_write(why);
    if !tracing::enabled!(tracing::Level::INFO) {
        return;
    }
    let line = |verb| WriteLine::of_run(context, verb, &write.target, why);
    let (before, after) = match (&write.verb, before, after) {
        (Verb::Delete { .. }, ..) | (.., None) => return line("delete").log(),
        (_, None, _) => return line("create").log(),
        (_, Some(before), Some(after)) => (before, after),
    };
    let paths = match &write.verb {
        Verb::MergeStatus(_) => before.status_differences(after),
        _ => changed_content(before, after),
    };
    let manager = (why == Why::Drift).then(|| {
        let names = managed::overwritten(&before.managed_fields(), &after.managed_fields(), &context.program.manager);
        if names.is_empty() { "unknown".into() } else { clip(&names.join(", "), PATH_BYTES) }
    });
    WriteLine { fields: Some(name_fields(paths, proposal)), manager, ..line("update") }.log();
}

/// The host's own annotations are named only if nothing else changed, since every new plan changes one.
fn changed_content(before: &Object, after: &Object) -> Vec<String> {
    let mut paths = json::differences(&before.value(), &after.value());
    paths.retain(|path| !["metadata.resourceVersion", "metadata.generation"].contains(&path.as_str()));
    if paths.iter().any(|path| !path.contains(HOST_PREFIX)) {
        paths.retain(|path| !path.contains(HOST_PREFIX));
    }
    if paths.is_empty() { vec!["metadata.managedFields".into()] } else { paths }
}

fn name_fields(mut paths: Vec<String>, proposal: Option<&Proposal>) -> String {
    let more = paths.len().saturating_sub(FIELDS_NAMED);
    paths.truncate(FIELDS_NAMED);
    // A plugin may use a Secret's value as a key. Most lines have only the host's own fields, and need no search.
    let is_hosts = |path: &String| ["status.conditions", "status.observedGeneration"].contains(&path.as_str());
    if let Some(proposal) = proposal.filter(|_| !paths.iter().all(is_hosts)) {
        paths.iter_mut().for_each(|path| *path = clip(path, MAX_SCRUBBED));
        proposal.scrubber().scrub_all(paths.iter_mut().collect());
    }
    let named = paths.iter().map(|path| clip(path, PATH_BYTES)).collect::<Vec<_>>().join(", ");
    if more > 0 { format!("{named}, and {more} more") } else { named }
}
