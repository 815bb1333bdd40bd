//! Stands between a configuration Secret and the program that reads it, so that a bad edit never reaches the program.

mod content;
mod document;
mod fingerprint;
mod flux_web;
mod rejected;
mod restart;
mod spec;
mod target;

use tenon_sdk::prelude::*;
use tenon_sdk::secret::{self, Found, Missing};
use tenon_sdk::{Error, hash};

use crate::content::{Content, Format};
use crate::restart::Restarts;
use crate::spec::Watch;
use crate::target::Accepted;

/// The host cuts a condition's message at 4096 bytes.
const ROOM_FOR_PROBLEMS: usize = 3000;

struct ConfigWatcher;

impl Plugin for ConfigWatcher {
    type Object = Watch;
    type Config = NoConfig;

    fn reconcile(watch: Watch, _: NoConfig) -> Result<Outcome> {
        spec::check(&watch)?;
        let last_good = Accepted::read(&watch)?;
        let source = match secret::read_key(&watch.spec.source(), watch.spec.key())? {
            Ok(source) => source,
            Err(missing) => {
                let reason = if matches!(missing, Missing::Secret { .. }) { "SourceMissing" } else { "KeyMissing" };
                keep_last_good(&watch, last_good.as_ref())?;
                return Err(waiting(reason, format!("{missing}. {}", describe_last_good(&watch, last_good.as_ref()))));
            }
        };
        match Content::parse(watch.spec.format, &source.bytes) {
            Ok(content) => publish(&watch, source, &content, last_good),
            Err(problems) => {
                let message = refusal(&watch, &source, &problems, last_good.as_ref());
                // `invalid` writes nothing, so restarts that the last good configuration is still owed go first.
                let end: fn(&str, String) -> Error =
                    if keep_last_good(&watch, last_good.as_ref())? { waiting } else { invalid };
                Err(end("InvalidConfig", message))
            }
        }
    }
}

fn publish(watch: &Watch, source: Found, content: &Content, last_good: Option<Accepted>) -> Result<Outcome> {
    let accepted = last_good.filter(|last_good| last_good.hash == content.hash).unwrap_or_else(|| Accepted {
        bytes: source.bytes.clone(),
        version: source.metadata.resource_version,
        hash: content.hash.clone(),
        stamp: hash::content_hash([&source.metadata.uid, &content.hash]),
    });
    if watch.spec.format == Format::FluxWeb {
        rejected::warn(watch, &source.bytes, &accepted.bytes);
    }
    plan::apply(&accepted.manifest(watch, content.resolved.as_deref()))?;
    plan::set_status(&json!({"version": accepted.version, "targetName": spec::target(watch).name()}))?;
    plan::barrier();
    let Restarts { missing, .. } = restart::plan(watch, &accepted.stamp)?;
    if missing.is_empty() {
        return Ok(Outcome::ready());
    }
    let message = format!(
        "the configuration is published, but there is no Deployment {}: create it, or take it out of spec.restart",
        missing.join(" or ")
    );
    Ok(Outcome::progressing("DeploymentMissing", message))
}

/// Leaves the target as it is. Tells whether a Deployment has yet to be restarted for what it holds.
fn keep_last_good(watch: &Watch, last_good: Option<&Accepted>) -> Result<bool> {
    plan::keep(&spec::target(watch));
    plan::set_status(&json!({"version": last_good.map(|accepted| &accepted.version)}))?;
    last_good.map_or(Ok(false), |accepted| Ok(restart::plan(watch, &accepted.stamp)?.is_any_due))
}

fn describe_last_good(watch: &Watch, last_good: Option<&Accepted>) -> String {
    let target = spec::target(watch);
    match last_good {
        Some(Accepted { version, .. }) => format!("{target} keeps version {version}"),
        None => format!("{target} holds no accepted configuration"),
    }
}

fn refusal(watch: &Watch, source: &Found, problems: &[String], last_good: Option<&Accepted>) -> String {
    // The host sends one Event for each message, so this gives one for each bad edit and none for a new label.
    // The uid keeps those who may not read the Secret from testing guesses against it.
    let edit = &hash::content_hash([source.metadata.uid.as_bytes(), &source.bytes])[..8];
    let mut length = 0;
    let fits = |problem: &&String| {
        length += problem.len() + "; ".len();
        length <= ROOM_FOR_PROBLEMS
    };
    let mut listed: Vec<_> = problems.iter().take_while(fits).cloned().collect();
    if listed.len() < problems.len() {
        listed.push(format!("and {} more", problems.len() - listed.len()));
    }
    let (key, secret) = (watch.spec.key(), watch.spec.source());
    format!(
        "mend the key {key:?} of {secret} (edit {edit}): {}. {}",
        listed.join("; "),
        describe_last_good(watch, last_good)
    )
}

tenon_sdk::export!(ConfigWatcher);
