//! Packages: modules that carry their own description. This file reads one, and the others make and install one.

pub mod build;
pub mod choices;
pub mod consent;
mod crds;
pub mod installation;
pub mod kinds;
mod roles;

use std::path::Path;

use anyhow::{Context, Result, anyhow, bail};
use tenon_core::message::printable;
use tenon_core::package::{Description, SECTION};
use tenon_sandbox::Wasm;

pub use self::roles::targets as role_targets;
use crate::connection::Connection;
use crate::image;
use crate::output::error_chain;

/// A module from a file or a registry.
pub struct Fetched {
    /// The component.
    pub wasm: Wasm,
    /// Its reference by digest, if it came from a registry.
    pub image: Option<String>,
}

impl Fetched {
    /// Takes `source` for a file unless it reads as `REGISTRY/NAME`, so that a mistyped path is not sent to a registry.
    pub async fn from(connection: &Connection, source: &str) -> Result<Self> {
        let is_host = |first: &str| first == "localhost" || (first.contains(['.', ':']) && !first.starts_with('.'));
        if source.split_once('/').is_some_and(|(first, _)| is_host(first)) && !Path::new(source).exists() {
            let (image, wasm) = image::pull(connection, source).await?;
            return Ok(Self { wasm, image: Some(image) });
        }
        if Path::new(source).is_dir() {
            bail!("{source} is a folder: name the file that `tenon build {source}` prints");
        }
        if !Path::new(source).is_file() {
            bail!("there is no file {source}: name one that `tenon build` made, or an image as REGISTRY/NAME:TAG");
        }
        Ok(Self { wasm: Wasm::read(Path::new(source))?, image: None })
    }

    /// Gives `None` for a module that is no package.
    pub fn description(&self) -> Result<Option<Description>> {
        let parsed = match self.wasm.custom_sections(SECTION).context("the module cannot be read")?[..] {
            [] => return Ok(None),
            [section] => Description::parse(section),
            _ => Err("there is more than one: build the package again".into()),
        };
        parsed.map(Some).map_err(|cause| anyhow!("the package's description is refused: {cause}"))
    }
}

/// Makes an error safe for the terminal, since it may quote a package or a registry.
pub fn as_text(error: anyhow::Error) -> anyhow::Error {
    anyhow!(printable(&error_chain(&error)))
}
