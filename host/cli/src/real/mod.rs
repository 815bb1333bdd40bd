//! `tenon test --real`: plays cases on a control plane that is started for them, and never on the user's own cluster.

mod cluster;
mod plane;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use serde_json::Value;
use tenon_core::json::text;
use tenon_testkit::Project;
use tenon_testkit::case::Case;
use tenon_testkit::kinds::Kinds;
use tenon_testkit::report::{CaseDetails, CaseResult, DetailedReport};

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
        let mut plane = Plane::start().await?;
        let refusals = plane.install(&crds).await?;
        let (plane, installed) = (Arc::new(plane), Kinds::new(crds.values()));
        for (case, kinds) in cases {
            let cluster = Arc::new(CaseCluster::new(plane.clone(), &installed, &kinds));
            let details = match crds_of(&kinds).keys().find_map(|name| refusals.get_key_value(name)) {
                Some((name, objection)) => {
                    failed(&case, format!("the real server refuses the CRD {name}: {objection}"))
                }
                None => project.compare(&case, cluster.clone()).await?,
            };
            cluster.wipe().await.with_context(|| format!("cannot empty the cluster after {:?}", case.name.value))?;
            progress(&details);
            results.push(details);
        }
    }
    Ok(DetailedReport(results))
}

fn failed(case: &Case, cause: String) -> CaseDetails {
    let failure = Some(format!("{}: {cause}", case.place(&case.name)));
    CaseResult { name: case.name.value.clone(), file: case.file.clone(), time: Duration::ZERO, failure }.into()
}

fn crds_of(kinds: &Kinds) -> BTreeMap<String, Value> {
    let crds = kinds.resources().map(|resource| kinds.crd_of(resource)).filter(|crd| !crd.is_null());
    crds.map(|crd| (text(&crd["metadata"]["name"]).to_owned(), crd.clone())).collect()
}

fn batches(project: &Project, cases: Vec<Case>) -> Result<Vec<Batch>> {
    let mut batches: Vec<Batch> = Vec::new();
    for case in cases {
        let kinds = project.kinds_of(&case)?;
        let crds = crds_of(&kinds);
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
