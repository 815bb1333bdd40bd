//! `tenon push`: stores a module in a Plugin's ConfigMap and waits for the verdict, or publishes it to a registry.

mod dry_run;
mod image;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, bail, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use clap::Args;
use serde_json::{Value, json};
use tenon_core::k8s::write::{Verb, with_preconditions};
use tenon_core::units::show_bytes;
use tenon_core::{Plugin, Target, json};
use tenon_operator::modules::{self, CONFIG_MAP_BYTES, MODULE_KEY, Sources};

use crate::connection::{Connection, dns_label};
use crate::installed::Installed;
use crate::output::{print, print_json};
use crate::sandbox::{check_module, local_sandbox};
use crate::verdict::Wait;

#[derive(Args)]
#[command(
    override_usage = "tenon push [OPTIONS] <NAME> <FILE>\n       tenon push [OPTIONS] --image <REF> <FILE>",
    allow_missing_positional = true
)]
pub struct Push {
    /// The Plugin
    #[arg(value_parser = dns_label, conflicts_with = "image")]
    name: Option<String>,
    /// The component
    file: PathBuf,
    /// Publish to this OCI reference instead, with the credentials in Docker's config.json
    #[arg(long, value_name = "REF")]
    image: Option<String>,
    /// Change nothing, and print the ConfigMap and the Plugin as they would be, to commit them to Git
    #[arg(long, conflicts_with = "image")]
    dry_run: bool,
    #[command(flatten)]
    wait: Wait,
}

impl Push {
    /// Checks that a host could run the module, and then stores or publishes it.
    pub async fn run(self, connection: &Connection) -> Result<ExitCode> {
        // A lone argument is taken for FILE, since NAME is left out beside --image.
        ensure!(
            self.name.is_some() || self.image.is_some(),
            "name both the Plugin and its module's file: tenon push NAME FILE"
        );
        let (wasm, module) = check_module(&local_sandbox()?, &self.file).await?;
        let Some(name) = &self.name else {
            let digest = wasm.digest.clone();
            let pushed = image::publish(connection, &self.image.unwrap_or_default(), wasm, &module).await?;
            if self.wait.output.is_json() {
                print_json(&json!({"image": pushed, "digest": digest}))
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
        let target = modules::config_map_of(&sources.host_namespace, &installed.plugin);
        let (config_map, patch) = (config_map(&target, &packed), spec_patch(&installed.plugin, &wasm.digest));
        if self.dry_run {
            dry_run::show(&installed, config_map, &patch, &wasm.digest, &self.wait.output);
            return Ok(ExitCode::SUCCESS);
        }
        store(&sources, &target, config_map).await?;
        if patch != json!({}) {
            installed.patch_spec(patch).await?;
        }
        self.wait.verdict(&sources, name, |revision| revision.digest == wasm.digest).await
    }
}

fn config_map(target: &Target, packed: &[u8]) -> Value {
    let metadata = json!({"name": target.name, "namespace": target.namespace});
    let data = json!({MODULE_KEY: BASE64_STANDARD.encode(packed)});
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "binaryData": data})
}

/// The merge patch to the spec without which the module with this digest would not become the candidate.
fn spec_patch(plugin: &Plugin, digest: &str) -> Value {
    let mut patch = json!({});
    if !plugin.spec.module.allows(digest) {
        patch["module"] = json!({"digest": digest});
    }
    if plugin.spec.rollout.pin.is_some() {
        patch["rollout"] = json!({"pin": null});
    }
    patch
}

/// Creates the ConfigMap, or replaces all the data of the one that exists.
async fn store(sources: &Sources, target: &Target, config_map: Value) -> Result<()> {
    let stored = async {
        let verb = match sources.api.get(target).await? {
            Some(live) => Verb::Merge(with_preconditions(
                json!({"data": null, "binaryData": json::patch_between(&live.field("binaryData"), &config_map["binaryData"])}),
                &live,
                true,
            )),
            None => Verb::Create(config_map),
        };
        sources.api.send(target, verb).await
    };
    stored.await.map(drop).with_context(|| format!("cannot write {target}"))
}
