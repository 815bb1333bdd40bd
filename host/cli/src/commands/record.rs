//! `tenon record`: runs one live object locally, and prints the run as a test case.

use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::Args;
use tenon_core::manifest::to_yaml;
use tenon_operator::kube::resources;
use tenon_testkit::record::Recording;

use crate::connection::Connection;
use crate::live_run::{LiveRun, ObjectArgs};
use crate::output::print;

#[derive(Args)]
pub struct Record {
    #[command(flatten)]
    object: ObjectArgs,
    /// Leave the values of Secrets, and the replies and queries of outside services, as they are
    #[arg(long)]
    keep_secrets: bool,
}

impl Record {
    /// Prints the case to standard output, and warnings about it to standard error.
    pub async fn run(self, connection: &Connection) -> Result<ExitCode> {
        let LiveRun { installed, module, run, child, .. } = self.object.open(connection).await?;
        child.inspect(|child| eprintln!("{child} is a child of {}, so this is a run of that.", run.target));
        let mut recording = Recording::of(&run, module).await?;
        for resource in recording.custom_kinds() {
            let target = resources::crds().target("", &format!("{}.{}", resource.plural, resource.group()));
            // With no right to read the CRD, the case gets one that keeps every field.
            let crd = installed.sources.api.get(&target).await.ok().flatten();
            recording.add_kind(&resource, crd.map(|crd| crd.value()));
        }
        let recorded = recording.into_case(self.keep_secrets).await.context("cannot replay the run")?;
        recorded.warnings.iter().for_each(|warning| eprintln!("warning: {warning}"));
        print("# `plugin` is the Plugin as it ran. Remove that key to use the grants and config of plugin.yaml.\n");
        print(to_yaml(&recorded.case));
        Ok(ExitCode::SUCCESS)
    }
}
