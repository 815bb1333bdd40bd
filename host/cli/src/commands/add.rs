//! `tenon add`: shows what a package asks for, and installs all of it.

use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::Args;
use serde_json::json;
use tenon_core::manifest;

use crate::connection::Connection;
use crate::output::{print, print_json};
use crate::package::choices::Choices;
use crate::package::installation::Installation;
use crate::package::{Fetched, as_text, consent};
use crate::sandbox::local_sandbox;
use crate::verdict::Wait;

#[derive(Args)]
pub struct Add {
    /// A package from `tenon build`: a file, or an image as REGISTRY/NAME:TAG
    #[arg(value_name = "FILE|REF")]
    source: String,
    #[command(flatten)]
    choices: Choices,
    /// Change nothing, and print the objects, to commit them to Git
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    wait: Wait,
}

impl Add {
    /// Exits with 0 once the Plugin is Ready.
    pub async fn run(self, connection: &Connection) -> Result<ExitCode> {
        self.add(connection).await.map_err(as_text)
    }

    async fn add(&self, connection: &Connection) -> Result<ExitCode> {
        if connection.namespace.is_some() {
            eprintln!("warning: --namespace does not limit a Plugin. For that, give `namespaces` in its `reconciles`");
        }
        let (source, patch) = (&self.source, self.choices.patch()?);
        let package = Fetched::from(connection, source).await?;
        let description = package.description()?.with_context(|| {
            format!(
                "{source} has no description, so it lacks its Plugin object and its CRDs: make a package with `tenon build`, \
                 or apply those yourself and use `tenon push`"
            )
        })?;
        let sources = connection.sources().await?;
        let installation = Installation::prepare(sources, &package, &description, &self.choices, &patch).await?;
        // This comes after the check of the signature, so that nothing unsigned is compiled.
        local_sandbox()?.load(package.wasm.clone()).await.with_context(|| format!("{source} cannot be run"))?;
        let (name, version) = (&description.plugin.name, &description.version);
        eprint!("The package is {name} {version}, with the module {}\n{}", package.wasm.digest, installation.summary());
        if self.dry_run {
            let items = installation.into_manifests();
            if self.wait.output.is_json() {
                print_json(&json!({"apiVersion": "v1", "kind": "List", "items": items}));
            } else {
                print(items.iter().map(manifest::to_yaml).collect::<Vec<_>>().join("---\n"));
            }
            return Ok(ExitCode::SUCCESS);
        }
        if !self.choices.yes && !consent::ask()? {
            eprintln!("Nothing was written");
            return Ok(ExitCode::FAILURE);
        }
        installation.carry_out(&self.wait).await
    }
}
