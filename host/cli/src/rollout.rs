//! `tenon push`, `approve` and `rollback`: each changes what a Plugin asks for, and waits for the host's verdict.

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use clap::Args;
use serde_json::{Value, json};
use tenon_core::api::{Verb, only_on};
use tenon_core::json;
use tenon_core::plugin::Revision;
use tenon_core::units::{self, show_bytes};
use tenon_operator::registry::Registry;
use tenon_operator::source::{self, CONFIG_MAP_BYTES, MODULE_KEY, Sources};

use crate::cluster::{Installed, check_module, local_sandbox};
use crate::connection::{Connection, dns_label};
use crate::output::{Output, print, print_json};

#[derive(Args)]
struct Wait {
    /// How long to wait for the host's verdict
    #[arg(long, default_value = "5m", value_name = "DURATION", value_parser = units::duration)]
    timeout: Duration,
    #[command(flatten)]
    output: Output,
}

impl Wait {
    /// 0 once a revision that `is_ours` is active, and 1 if the host refuses or holds it.
    async fn verdict(&self, sources: &Sources, name: &str, is_ours: impl Fn(&Revision) -> bool) -> Result<ExitCode> {
        let waiting = async {
            loop {
                let Installed { object, status, .. } = Installed::find(sources, name).await?;
                let verdict = status
                    .conditions
                    .iter()
                    .find(|one| one.r#type == "UpToDate" && one.observed_generation == object.generation);
                let decided = verdict.and_then(|verdict| match verdict.status.as_str() {
                    "True" => Some((true, verdict, status.active.as_ref()?)),
                    "False" => Some((false, verdict, status.candidate.as_ref()?)),
                    _ => None,
                });
                if let Some((is_active, verdict, revision)) = decided.filter(|(.., revision)| is_ours(revision)) {
                    return anyhow::Ok((is_active, verdict.clone(), revision.clone()));
                }
                tokio::time::sleep(Duration::from_millis(100)).await;
            }
        };
        let silence = || {
            format!(
                "the change is made, but there is no verdict after {:?}: check that a host is running, and see `kubectl describe plugin {name}`",
                self.timeout
            )
        };
        let (is_active, verdict, revision) =
            tokio::time::timeout(self.timeout, waiting).await.ok().with_context(silence)??;
        if self.output.is_json() {
            print_json(
                &json!({"active": is_active, "revision": revision.revision, "digest": revision.digest, "reason": verdict.reason, "message": verdict.message}),
            );
        } else if is_active {
            print(format!("{name} runs revision {}\n", revision.revision));
        } else {
            print(format!("{}: {}\n", verdict.reason, verdict.message));
        }
        Ok(ExitCode::from(u8::from(!is_active)))
    }
}

#[derive(Args)]
#[command(
    override_usage = "tenon push [OPTIONS] <NAME> <FILE>\n       tenon push [OPTIONS] --image <REF> <FILE>",
    allow_missing_positional = true
)]
pub struct Push {
    /// The Plugin
    #[arg(value_parser = dns_label, required_unless_present = "image", conflicts_with = "image")]
    name: Option<String>,
    /// The component
    file: PathBuf,
    /// Publish to this OCI reference instead, with the credentials in Docker's config.json
    #[arg(long, value_name = "REF")]
    image: Option<String>,
    #[command(flatten)]
    wait: Wait,
}

impl Push {
    pub async fn run(self, connection: &Connection) -> Result<ExitCode> {
        let (wasm, module) = check_module(&local_sandbox()?, &self.file).await?;
        let Some(name) = &self.name else {
            let image = self.image.unwrap_or_default();
            let pushing = async {
                Registry::open(&image, &docker_config(), &connection.plain_http)?
                    .push(wasm.bytes, module.interfaces())
                    .await
            };
            let pushed = pushing.await.with_context(|| format!("cannot push {image}"))?;
            if self.wait.output.is_json() {
                print_json(&json!({"image": pushed, "digest": wasm.digest}))
            } else {
                print(format!("{pushed}\n"))
            }
            return Ok(ExitCode::SUCCESS);
        };
        let packed = wasm.compress()?;
        ensure!(
            packed.len() <= CONFIG_MAP_BYTES,
            "compressed, {} is {}, and a ConfigMap holds 1 MiB: build it with --release, or publish it with `tenon push --image REF FILE`, and set the Plugin's spec.image",
            self.file.display(),
            show_bytes(packed.len())
        );
        let sources = connection.sources().await?;
        let installed = Installed::find(&sources, name).await?.check_host_namespace().await?;
        if let Some(image) = &installed.plugin.spec.image {
            bail!(
                "{name} runs the image {image}, so its ConfigMap is ignored: use `tenon push --image`, or remove spec.image"
            );
        }
        store(&sources, name, &packed).await?;
        if installed.plugin.spec.rollout.pin.is_some() {
            installed.patch_rollout(json!({"pin": null})).await?;
        }
        self.wait.verdict(&sources, name, |revision| revision.digest == wasm.digest).await
    }
}

async fn store(sources: &Sources, plugin: &str, packed: &[u8]) -> Result<()> {
    let target = source::config_map_of(&sources.host_namespace, plugin);
    let data = json!({MODULE_KEY: BASE64_STANDARD.encode(packed)});
    let stored = async {
        let verb = match sources.api.get(&target).await? {
            Some(live) => Verb::Merge(only_on(
                json!({"data": null, "binaryData": json::patch_between(&live.field("binaryData"), &data)}),
                &live,
                true,
            )),
            None => Verb::Create(
                json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": target.name}, "binaryData": data}),
            ),
        };
        sources.api.send(&target, verb).await
    };
    stored.await.map(drop).with_context(|| format!("cannot write {target}"))
}

/// Null if there is none.
fn docker_config() -> Value {
    let folder =
        std::env::var_os("DOCKER_CONFIG").map(PathBuf::from).or_else(|| Some(std::env::home_dir()?.join(".docker")));
    let text = folder.and_then(|folder| tenon_testkit::case::read_text(&folder.join("config.json")).ok());
    text.and_then(|text| serde_json::from_str(&text).ok()).unwrap_or_default()
}

#[derive(Args)]
pub struct Approve {
    /// The Plugin
    #[arg(value_parser = dns_label)]
    name: String,
    /// The revision, as the Plugin's status or `tenon diff` gives it
    revision: String,
    #[command(flatten)]
    wait: Wait,
}

impl Approve {
    pub async fn run(self, connection: &Connection) -> Result<ExitCode> {
        let installed = Installed::find(&connection.sources().await?, &self.name).await?;
        installed.patch_rollout(json!({"approve": self.revision})).await?;
        match &installed.status.candidate {
            Some(candidate) if candidate.revision == self.revision => {
                self.wait.verdict(&installed.sources, &self.name, |_| true).await
            }
            other => {
                let waiting = other.as_ref().map_or_else(
                    || "no candidate is waiting".into(),
                    |other| format!("the candidate is {}", other.revision),
                );
                eprintln!("Revision {} is approved for when it is asked for, but {waiting}.", self.revision);
                Ok(ExitCode::from(u8::from(other.is_some())))
            }
        }
    }
}

#[derive(Args)]
pub struct Rollback {
    /// The Plugin
    #[arg(value_parser = dns_label)]
    name: String,
    #[command(flatten)]
    wait: Wait,
}

impl Rollback {
    pub async fn run(self, connection: &Connection) -> Result<ExitCode> {
        let installed = Installed::find(&connection.sources().await?, &self.name).await?;
        let (history, active) = (&installed.status.history, installed.status.active.as_ref());
        let place =
            active.and_then(|active| history.iter().position(|stored| stored.revision == active.revision)).unwrap_or(0);
        let earlier = history
            .get(place + 1)
            .with_context(|| format!("{} has no earlier stored revision: push the module that you want", self.name))?;
        installed.patch_rollout(json!({"pin": earlier.revision})).await?;
        eprintln!("Pinned. `tenon push`, or removing spec.rollout.pin, lifts the pin.");
        self.wait.verdict(&installed.sources, &self.name, |revision| revision.revision == earlier.revision).await
    }
}
