//! `tenon inspect`: shows what a package holds and asks for, with no cluster and without running it.

use std::process::ExitCode;

use anyhow::Result;
use clap::Args;
use serde_json::{Value, json};
use tenon_core::json::{items, text};
use tenon_core::message::printable;
use tenon_core::package::Description;
use tenon_core::package::rights::{self, Right};
use tenon_core::units::show_bytes;

use crate::connection::Connection;
use crate::output::{Output, print, print_json};
use crate::package::{Fetched, as_text, consent, kinds};

#[derive(Args)]
pub struct Inspect {
    /// A file, or an image as REGISTRY/NAME:TAG
    #[arg(value_name = "FILE|REF")]
    source: String,
    #[command(flatten)]
    output: Output,
}

impl Inspect {
    /// Prints the report.
    pub async fn run(self, connection: &Connection) -> Result<ExitCode> {
        let package = Fetched::from(connection, &self.source).await.map_err(as_text)?;
        let description = package.description().map_err(as_text)?;
        let report = report(&package, description.as_ref());
        if self.output.is_json() {
            print_json(&report);
            return Ok(ExitCode::SUCCESS);
        }
        let list = |key: &str| items(&report[key]).iter().map(text).collect::<Vec<_>>().join(", ");
        for (title, value) in [
            ("Name:", text(&report["name"])),
            ("Version:", text(&report["version"])),
            ("Image:", text(&report["image"])),
            ("Digest:", &package.wasm.digest),
            ("Size:", &show_bytes(package.wasm.bytes.len())),
            ("Kinds:", &list("kinds")),
            ("CRDs:", &list("crds")),
        ] {
            if !value.is_empty() {
                print(format!("{title:9}{value}\n"));
            }
        }
        print(match description {
            Some(it) => format!("It asks to:\n{}", consent::lines(" ", &rights_of(&it))),
            None => "It is a plain module, with no description. `tenon build` makes a package.\n".into(),
        });
        Ok(ExitCode::SUCCESS)
    }
}

fn rights_of(Description { plugin, crds, .. }: &Description) -> Vec<Right> {
    rights::asked_for(&plugin.spec, &kinds::offline(&plugin.spec, crds))
}

fn report(package: &Fetched, description: Option<&Description>) -> Value {
    let mut report = json!({"digest": package.wasm.digest, "size": package.wasm.bytes.len(), "image": package.image});
    if let Some(description @ Description { version, plugin, crds, .. }) = description {
        let kinds =
            plugin.spec.reconciles.iter().map(|rule| printable(&format!("{} ({})", rule.kind, rule.api_version)));
        let rights = rights_of(description).into_iter().map(|it| json!({"text": it.text, "risks": it.risks}));
        report["name"] = json!(plugin.name);
        report["version"] = json!(version);
        report["kinds"] = kinds.collect();
        report["crds"] = crds.iter().map(|crd| crd["metadata"]["name"].clone()).collect();
        report["rights"] = rights.collect();
    }
    report
}
