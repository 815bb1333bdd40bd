//! `tenon test --real`: plays cases on a control plane that is started for them, and never on the user's own cluster.

mod cluster;
mod plane;

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Context, Result};
use serde_json::Value;
use tenon_core::json::text;
use tenon_testkit::Project;
use tenon_testkit::case::Case;
use tenon_testkit::kinds::Kinds;
use tenon_testkit::report::{CaseDetails, DetailedReport};

use self::cluster::CaseCluster;
use self::plane::Plane;

/// Cases that can share a control plane, since no two of them define a kind differently.
#[derive(Default)]
struct Batch {
    /// By name.
    crds: BTreeMap<String, Value>,
    cases: Vec<(Case, Kinds)>,
}

/// Plays each case in memory and on a real server. `progress` gets each result as it comes.
pub async fn run(
    project: &Project,
    cases: Vec<Case>,
    mut progress: impl FnMut(&CaseDetails),
) -> Result<DetailedReport> {
    let mut results = Vec::new();
    for Batch { crds, cases } in batches(project, cases)? {
        eprintln!("Starting a control plane on this machine");
        let plane = Arc::new(Plane::start(crds.values()).await?);
        let installed = Kinds::new(crds.values());
        for (case, kinds) in cases {
            let cluster = Arc::new(CaseCluster::new(plane.clone(), &installed, &kinds));
            let details = project.compare(&case, cluster.clone()).await?;
            cluster.wipe().await.with_context(|| format!("cannot empty the cluster after {:?}", case.name.value))?;
            progress(&details);
            results.push(details);
        }
    }
    Ok(DetailedReport(results))
}

fn batches(project: &Project, cases: Vec<Case>) -> Result<Vec<Batch>> {
    let mut batches: Vec<Batch> = Vec::new();
    for case in cases {
        let kinds = project.kinds_of(&case)?;
        let crds = kinds.resources().map(|resource| kinds.crd_of(resource)).filter(|crd| !crd.is_null());
        let crds: BTreeMap<_, _> = crds.map(|crd| (text(&crd["metadata"]["name"]).to_owned(), crd.clone())).collect();
        let agrees = |batch: &Batch| {
            crds.iter().all(|(name, crd)| batch.crds.get(name).is_none_or(|it| it["spec"] == crd["spec"]))
        };
        let index = batches.iter().position(agrees).unwrap_or_else(|| {
            batches.push(Batch::default());
            batches.len() - 1
        });
        batches[index].crds.extend(crds);
        batches[index].cases.push((case, kinds));
    }
    Ok(batches)
}
