//! The crate of a new Rust plugin: where its SDK comes from, and which workspace it is in.

use std::fs;
use std::path::{Component, Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use serde_json::Value;
use tenon_core::json::{items, text};

use crate::templates::{SDK, copy, save};

const OWN_WORKSPACE: &str = r#"
# A workspace of its own, so that it builds inside another's folder too.
[workspace]

# No LTO: it merges functions into huge ones, which cost the host several times the memory to compile.
[profile.plugin]
inherits = "release"
opt-level = "s"
codegen-units = 1
panic = "abort"
strip = true
"#;

/// Where the new crate takes the SDK from.
pub enum Sdk {
    Folder(PathBuf),
    Git { url: String, revision: Option<String> },
}

impl Sdk {
    /// Parses `--sdk`. A folder may be the SDK's own, or a checkout of Tenon.
    pub fn parse(stated: &str) -> Result<Self> {
        let (url, revision) = stated.split_once('#').map_or((stated, None), |(url, rest)| (url, Some(rest.into())));
        if url.contains("://") {
            return Ok(Self::Git { url: url.into(), revision });
        }
        // Cargo does not take git's short form for SSH.
        if url.starts_with("git@") && url.contains(':') {
            return Ok(Self::Git { url: format!("ssh://{}", url.replacen(':', "/", 1)), revision });
        }
        let is_sdk = |folder: &PathBuf| {
            fs::read_to_string(folder.join("Cargo.toml")).is_ok_and(|toml| toml.contains(&format!("name = {SDK:?}")))
        };
        let found = [stated.into(), Path::new(stated).join("plugins/sdk")].into_iter().find(is_sdk);
        let found = found.with_context(|| {
            format!("--sdk {stated} holds no {SDK}: name its folder, a checkout of Tenon, or a git URL")
        })?;
        Ok(Self::Folder(found.canonicalize()?))
    }

    /// The line in `[dependencies]` of the crate in `folder`. JSON's strings are TOML's too.
    fn dependency(&self, folder: &Path) -> String {
        let string = |text: &str| Value::from(text).to_string();
        let source = match self {
            Self::Folder(sdk) => format!("path = {}", string(&path_from(folder, sdk).to_string_lossy())),
            Self::Git { url, revision: None } => format!("git = {}", string(url)),
            Self::Git { url, revision: Some(revision) } => format!("git = {}, rev = {}", string(url), string(revision)),
        };
        format!(
            "# Its default feature brings the types of k8s-openapi, and adds a minute to the first build.\n\
             {SDK} = {{ {source}, default-features = false }}\n"
        )
    }
}

/// Writes the crate, and returns the path that its component will have, relative to `folder`.
pub fn write(folder: &Path, name: &str, stated: Option<Sdk>) -> Result<PathBuf> {
    copy("rust/", folder, &[("%name%", name)])?;
    let manifest = folder.join("Cargo.toml");
    let package = fs::read_to_string(&manifest)?;

    // A workspace whose `members` match the folder would break on a second root, or on a second copy of the SDK.
    let outer = metadata(folder).filter(|found| Path::new(text(&found["workspace_root"])) != folder);
    let sdk = match stated.or_else(|| outer.as_ref().and_then(sdk_of)) {
        Some(sdk) => sdk,
        None => {
            copy("sdk/", &folder.join(SDK), &[])?;
            if outer.is_none() {
                // The versions that this SDK was tested with. Cargo drops the rest at the first build.
                copy("lock/", folder, &[])?;
            }
            Sdk::Folder(folder.join(SDK))
        }
    };
    save(
        &manifest,
        &format!("{package}{}{}", sdk.dependency(folder), if outer.is_some() { "" } else { OWN_WORKSPACE }),
    )?;

    let target =
        metadata(folder).map_or_else(|| folder.join("target"), |found| text(&found["target_directory"]).into());
    Ok(path_from(folder, &target).join(format!("wasm32-wasip2/plugin/{}.wasm", name.replace('-', "_"))))
}

/// The copy of the SDK that [`write`] gave this crate, or another member of its workspace.
pub fn sdk_copy_of(folder: &Path) -> Option<PathBuf> {
    let shared = || match metadata(folder).as_ref().and_then(sdk_of)? {
        Sdk::Folder(sdk) => sdk.ends_with(SDK).then_some(sdk),
        Sdk::Git { .. } => None,
    };
    Some(folder.join(SDK)).filter(|own| own.is_dir()).or_else(shared)
}

/// Runs `cargo metadata`. Returns `None` if there is no cargo, or if the folder is inside a workspace that does not
/// count it as a member.
fn metadata(folder: &Path) -> Option<Value> {
    let mut cargo = Command::new(std::env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
    cargo.args(["metadata", "--no-deps", "--offline", "--format-version=1"]).current_dir(folder);
    serde_json::from_slice(&cargo.output().ok()?.stdout).ok()
}

/// The SDK that a member of the workspace already takes from a folder.
fn sdk_of(workspace: &Value) -> Option<Sdk> {
    let dependencies = items(&workspace["packages"]).iter().flat_map(|package| items(&package["dependencies"]));
    let folder = dependencies.filter(|used| used["name"] == SDK).find_map(|used| used["path"].as_str())?;
    Some(Sdk::Folder(folder.into()))
}

/// The path from `folder` to `to`. It is relative, so that the two can move together, unless they share only the root.
fn path_from(folder: &Path, to: &Path) -> PathBuf {
    let shared = folder.components().zip(to.components()).take_while(|(one, other)| one == other).count();
    if shared <= 1 {
        return to.into();
    }
    folder.components().skip(shared).map(|_| Component::ParentDir).chain(to.components().skip(shared)).collect()
}
