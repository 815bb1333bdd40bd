//! `tenon install`: creates the host's namespace, the CRDs and the bundled Plugins.

use std::process::ExitCode;

use anyhow::{Result, bail};
use clap::Args;
use tenon_operator::host::install::{self, InstallOutcome, Options};

use crate::bundle::BUNDLE;
use crate::connection::Connection;
use crate::output::print;

#[derive(Args)]
pub struct Install {
    /// Only these bundled Plugins and their CRDs, separated by commas, or `none` [default: all]
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    plugins: Option<Vec<String>>,
    /// Print what would happen, and change nothing
    #[arg(long)]
    dry_run: bool,
}

impl Install {
    /// Installs, and prints what happened to each object.
    pub async fn run(self, connection: &Connection) -> Result<ExitCode> {
        let plugins = self.plugins.as_deref().map(bundled_names).transpose()?;
        let options = Options { namespace: connection.host_namespace(), plugins, dry_run: self.dry_run };
        let note = if self.dry_run { " (dry run)" } else { "" };
        install::install(&connection.open().await?, BUNDLE, &options, |target, effect| {
            let effect = match effect {
                InstallOutcome::Created => "created",
                InstallOutcome::Upgraded => "upgraded",
                InstallOutcome::Unchanged => "unchanged",
                InstallOutcome::Foreign => "left as it is, since someone else installed it",
            };
            print(format!("{target}: {effect}{note}\n"));
        })
        .await?;
        if !self.dry_run {
            print("Start the host with: tenon run\n");
        }
        Ok(ExitCode::SUCCESS)
    }
}

/// Checks the names that `--plugins` gives.
fn bundled_names(names: &[String]) -> Result<Vec<&'static str>> {
    if names == ["none"] {
        return Ok(Vec::new());
    }
    let known: Vec<_> = BUNDLE.plugins.iter().map(|plugin| plugin.name).collect();
    let find = |name: &String| match known.iter().find(|known| **known == name.trim()) {
        Some(known) => Ok(*known),
        None => bail!("{name:?} is not a bundled plugin: give --plugins either none, or some of {}", known.join(",")),
    };
    names.iter().map(find).collect()
}
