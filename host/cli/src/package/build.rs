//! Makes a package from a plugin's folder.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};
use tenon_core::json::text;
use tenon_core::manifest;
use tenon_core::package::typed::TypedKind;
use tenon_core::package::{Description, SECTION};
use tenon_sandbox::Wasm;
use tenon_testkit::{Project, read_shipped_crds};

use crate::templates::save;

const GENERATED: &str = "# Made by `tenon build` from the plugin's types. Change those, and not this file.\n";
const VERSION_LABEL: &str = "app.kubernetes.io/version";

/// Writes a file in `crds/` for each kind that the plugin's code states. It never replaces a file that a person wrote.
pub fn write_typed_crds(folder: &Path) -> Result<()> {
    for stated in tenon_builder::rust::typed_kinds(folder)? {
        let kind: TypedKind = serde_json::from_value(stated).context("crds! needs text for each name and path")?;
        let crd = kind.crd().map_err(|cause| anyhow!("crds!: {cause}"))?;
        let file = folder.join(format!("crds/{}.yaml", text(&crd["spec"]["names"]["plural"])));
        let content = format!("{GENERATED}{}", manifest::to_yaml(&crd));
        let earlier = fs::read(&file).ok().map(|bytes| manifest::decode(&bytes).unwrap_or_default());
        ensure!(
            earlier.as_ref().is_none_or(|earlier| earlier.starts_with(GENERATED)),
            "{} is written by hand, and crds! states the same kind: remove one of the two",
            file.display()
        );
        // An unchanged file keeps its time, so that it does not wake `tenon dev`.
        if earlier.as_ref() != Some(&content) {
            save(&file, &content)?;
            eprintln!("Wrote {}", file.display());
        }
    }
    Ok(())
}

/// Gives the project's module with its description added, and that description.
pub fn package(project: &Project) -> Result<(Wasm, Description)> {
    let wasm = Wasm::read(&project.module_file)?;
    ensure!(
        wasm.custom_sections(SECTION)?.is_empty(),
        "{} is a package already: name the module that it was made from",
        project.module_file.display()
    );
    let stated = project.manifest["metadata"]["labels"][VERSION_LABEL].as_str().map(str::to_owned);
    let version = stated.or_else(|| tenon_builder::version(&project.folder)).unwrap_or_else(|| "0.0.0".into());
    let description = Description::new(&version, &project.manifest, &read_shipped_crds(&project.folder)?)
        .map_err(|cause| anyhow!("the plugin's description cannot be made: {cause}"))?;
    Ok((wasm.with_custom_section(SECTION, &description.to_bytes()), description))
}
