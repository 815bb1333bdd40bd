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
use tokio::sync::OnceCell;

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
    let (batches, mut results) = batches(project, cases);
    results.iter().for_each(&mut progress);
    let debugging = OnceCell::new();
    for Batch { crds, cases } in batches {
        eprintln!("Starting a control plane on this machine");
        let mut plane = Plane::start().await?;
        let refusals = plane.install(&crds).await?;
        let (plane, installed) = (Arc::new(plane), Kinds::new(crds.values()));
        for (case, kinds) in cases {
            let compare = async |project: &Project| {
                let cluster = Arc::new(CaseCluster::new(plane.clone(), &installed, &kinds));
                let details = project.compare(&case, cluster.clone()).await;
                let wiped = cluster.wipe().await;
                wiped.with_context(|| format!("cannot empty the cluster after {:?}", case.name.value)).and(details)
            };
            let mut details = match crds_of(&kinds).keys().find_map(|name| refusals.get_key_value(name)) {
                Some((name, why)) => {
                    failed(&case, format!("{}: the real server refuses the CRD {name}: {why}", case.place(&case.name)))
                }
                None => compare(project).await?,
            };
            progress(&details);
            if details.has_trapped
                && let Some(debugging) = debugging.get_or_init(|| project.for_debugging()).await
            {
                details.take_backtrace(compare(debugging).await?);
            }
            results.push(details);
        }
    }
    Ok(DetailedReport(results))
}

fn failed(case: &Case, cause: String) -> CaseDetails {
    let failure = Some(cause);
    CaseResult { name: case.name.value.clone(), file: case.file.clone(), time: Duration::ZERO, failure }.into()
}

fn crds_of(kinds: &Kinds) -> BTreeMap<String, Value> {
    let crds = kinds.resources().map(|resource| kinds.crd_of(resource)).filter(|crd| !crd.is_null());
    crds.map(|crd| (text(&crd["metadata"]["name"]).to_owned(), crd.clone())).collect()
}

/// Also returns the failure of each case whose objects cannot be read.
fn batches(project: &Project, cases: Vec<Case>) -> (Vec<Batch>, Vec<CaseDetails>) {
    let (mut batches, mut failures) = (Vec::<Batch>::new(), Vec::new());
    for case in cases {
        let kinds = match project.kinds_of(&case) {
            Ok(kinds) => kinds,
            Err(error) => {
                failures.push(failed(&case, format!("{error:#}")));
                continue;
            }
        };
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
    (batches, failures)
}
