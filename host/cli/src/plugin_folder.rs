//! The arguments that name a plugin's folder, for the commands that need no cluster.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use tenon_testkit::Project;

/// A plugin's source folder, and optionally its built component.
#[derive(Args)]
pub struct PluginFolder {
    /// The plugin's folder, with its plugin.yaml
    #[arg(default_value = ".")]
    pub dir: PathBuf,
    /// A component that is already built [default: build the plugin]
    #[arg(long, value_name = "FILE")]
    pub module: Option<PathBuf>,
}

impl PluginFolder {
    /// Loads the plugin, and builds it first unless `--module` is given.
    pub async fn open(&self) -> Result<Project> {
        let project = Project::open(&self.dir, self.module.as_deref()).await?;
        if self.module.is_none() {
            eprintln!("The module is {}", project.module_file.display());
        }
        Ok(project)
    }
}
