//! `tenon build`: makes one file of a plugin's module, its Plugin object and its CRDs.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::Args;
use tenon_testkit::Project;

use crate::output::print;
use crate::package::build::{package, write_typed_crds};
use crate::plugin_folder::PluginFolder;

#[derive(Args)]
pub struct Build {
    #[command(flatten)]
    folder: PluginFolder,
    /// Where to write the package [default: DIR/target/packages/NAME.wasm]
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
}

impl Build {
    /// Builds the package, and prints its path and nothing else to standard output.
    pub async fn run(self) -> Result<ExitCode> {
        let PluginFolder { dir, module } = &self.folder;
        if module.is_none() {
            write_typed_crds(dir)?;
        }
        let (wasm, description) = package(&Project::open(dir, module.as_deref()).await?)?;
        let file = self.out.unwrap_or_else(|| dir.join(format!("target/packages/{}.wasm", description.plugin.name)));
        let written =
            fs::create_dir_all(file.parent().unwrap_or(Path::new(""))).and_then(|()| fs::write(&file, wasm.bytes));
        written.with_context(|| format!("cannot write {}", file.display()))?;
        print(format!("{}\n", file.display()));
        Ok(ExitCode::SUCCESS)
    }
}
