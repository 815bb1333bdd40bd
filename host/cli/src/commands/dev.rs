//! `tenon dev`: builds, tests and installs a plugin each time that one of its files is saved.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use clap::Args;
use serde_json::json;
use tenon_core::json;
use tenon_operator::modules::Sources;
use tenon_testkit::Project;

use crate::connection::Connection;
use crate::installed::Installed;
use crate::output::{error_chain, print_diff};
use crate::package::build::{package, write_typed_crds};
use crate::package::choices::Choices;
use crate::package::installation::Installation;
use crate::package::{Fetched, consent};
use crate::verdict::Wait;
use crate::watch::Watcher;

#[derive(Args)]
pub struct Dev {
    /// The plugin's folder, with its plugin.yaml
    #[arg(default_value = ".")]
    dir: PathBuf,
    #[command(flatten)]
    choices: Choices,
    #[command(flatten)]
    wait: Wait,
}

impl Dev {
    /// Runs until it is interrupted, or until the user does not agree.
    pub async fn run(self, connection: &Connection) -> Result<ExitCode> {
        ensure!(
            self.dir.join("plugin.yaml").exists(),
            "{} has no plugin.yaml: name a plugin's folder",
            self.dir.display()
        );
        let (sources, mut watcher, mut has_agreed) = (connection.sources().await?, Watcher::new(None), false);
        watcher.add([self.dir.clone()].into_iter().chain(self.choices.spec.clone()));
        loop {
            match self.prepare(&sources, &mut watcher).await {
                Ok(installation) => {
                    // The first round always asks, since the kubeconfig may lead to another cluster than was meant.
                    if !has_agreed || !installation.gains_no_right() {
                        eprint!("{}", installation.summary());
                        if !self.choices.yes && !consent::ask()? {
                            return Ok(ExitCode::FAILURE);
                        }
                        has_agreed = true;
                    }
                    if let Err(error) = installation.carry_out(&self.wait).await {
                        eprintln!("error: {}", error_chain(&error));
                    }
                }
                Err(error) => eprintln!("error: {}", error_chain(&error)),
            }
            eprintln!("\nWaiting for a change. Press Ctrl-C to stop.");
            eprintln!("\n{} has changed", watcher.next_change().await.display());
        }
    }

    /// Builds and tests the plugin, and works out what to write.
    async fn prepare(&self, sources: &Sources, watcher: &mut Watcher) -> Result<Installation> {
        write_typed_crds(&self.dir)?;
        let project = Project::open(&self.dir, None).await?;
        watcher.add(project.inputs());
        let report = project.run(project.cases()?, |_| ()).await?;
        if !self.wait.output.is_json() {
            print_diff(&report.summary());
        }
        ensure!(report.passed(), "a case fails, so the cluster is left as it is");
        let (wasm, description) = package(&project)?;
        // The author wants to see what was saved, which includes the config. Like `tenon push`, this lifts a pin.
        let mut patch = self.choices.patch()?;
        let existing = Installed::find_if_there(sources, self.choices.name_for(&description)).await?;
        if let Some(existing) = existing {
            let wanted = json::merged(&json!({"config": description.spec["config"]}), &patch)["config"].take();
            patch["config"] = json::patch_between(&existing.object.field("spec")["config"], &wanted);
            if existing.plugin.spec.rollout.pin.is_some() {
                json::section(&mut patch, "rollout")["pin"] = json!(null);
            }
        }
        Installation::prepare(sources.clone(), &Fetched { wasm, image: None }, &description, &self.choices, &patch)
            .await
    }
}
