//! `tenon push`: stores a module in a Plugin's ConfigMaps and waits for the verdict, or publishes it to a registry.

mod dry_run;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, bail, ensure};
use clap::Args;
use serde_json::{Value, json};
use tenon_core::Plugin;
use tenon_core::package::SECTION;
use tenon_operator::modules::config_map_of;

use crate::config_maps::ConfigMaps;
use crate::connection::{Connection, dns_label};
use crate::image;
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
    /// Change nothing, and print the ConfigMaps and the Plugin as they would be, to commit them to Git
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
        let packed = ConfigMaps::pack(&wasm)?;
        let sources = connection.sources().await?;
        let installed = Installed::find(&sources, name).await?.check_host_namespace().await?;
        if let Some(image) = &installed.plugin.spec.image {
            bail!(
                "{name} runs the image {image}, so its ConfigMap is ignored: use `tenon push --image`, or remove spec.image"
            );
        }
        ensure!(
            installed.plugin.spec.verify.is_none(),
            "{name} accepts only signed images: use `tenon push --image` and sign that, or remove spec.verify"
        );
        if wasm.custom_sections(SECTION).is_ok_and(|sections| !sections.is_empty()) {
            eprintln!("Only the package's module is pushed. To take its rights and CRDs too, use `tenon add`");
        }
        let config_maps = ConfigMaps::new(name, config_map_of(&sources.host_namespace, &installed.plugin), &packed);
        let patch = spec_patch(&installed.plugin, &wasm.digest);
        if self.dry_run {
            dry_run::show(&installed, config_maps, &patch, &wasm.digest, &self.wait.output);
            return Ok(ExitCode::SUCCESS);
        }
        config_maps.store(&sources.api).await?;
        if patch != json!({}) {
            installed.patch_spec(patch).await?;
        }
        self.wait.verdict(&sources, name, |revision| revision.digest == wasm.digest).await
    }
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
