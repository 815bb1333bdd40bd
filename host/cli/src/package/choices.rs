//! The flags that `tenon add` and `tenon dev` share.

use std::path::PathBuf;

use anyhow::{Result, anyhow, bail};
use clap::Args;
use serde_json::{Value, json};
use tenon_core::manifest;
use tenon_core::package::Description;
use tenon_testkit::case::read_text;

use crate::connection::dns_label;

/// What the user says about an installation.
#[derive(Args)]
pub struct Choices {
    /// The Plugin's name [default: the package's]
    #[arg(long, value_parser = dns_label)]
    name: Option<String>,
    /// A merge patch to the Plugin's spec, with what a package may not choose: verify, rollout, endpoints' addresses
    #[arg(long, value_name = "FILE")]
    pub spec: Option<PathBuf>,
    /// Give the rights without asking
    #[arg(long)]
    pub yes: bool,
    /// The host's service account, in --host-namespace. It is needed only for the Secrets of endpoints
    #[arg(long, value_name = "NAME", default_value = "tenon")]
    pub service_account: String,
}

impl Choices {
    /// The name that the package's Plugin gets.
    pub fn name_for<'a>(&'a self, description: &'a Description) -> &'a str {
        self.name.as_ref().unwrap_or(&description.plugin.name)
    }

    /// Reads `--spec`, which may also be a whole Plugin, or have `spec:` at its top.
    pub fn patch(&self) -> Result<Value> {
        let Some(file) = &self.spec else { return Ok(json!({})) };
        let documents =
            manifest::documents::<Value>(&read_text(file)?).map_err(|cause| anyhow!("{}: {cause}", file.display()))?;
        match &documents[..] {
            [] => Ok(json!({})),
            [only] if only.get("spec").unwrap_or(only).is_object() => Ok(only.get("spec").unwrap_or(only).clone()),
            _ => bail!("{} must hold one map of a Plugin's fields, such as `config: {{size: 1}}`", file.display()),
        }
    }
}
