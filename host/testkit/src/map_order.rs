//! Catches a plan that depends on the order in which Go visits a map.
//!
//! Go draws that order from the call's random seed. The other checks try only a few seeds, and a small map keeps its
//! order for most of them. So a plan could pass those, and still be written again and again in a cluster.

use std::collections::HashSet;

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use tenon_core::json::{self, items, text};
use tenon_engine::describe;
use tenon_sandbox::Module;

use crate::checks::replica;
use crate::stage::Stage;

/// A map of two entries is reversed in one call of eight, so this many calls miss it once in 600 steps.
const CALLS_PER_OBJECT: usize = 48;
/// With many objects, each gets fewer calls.
const CALLS_PER_STEP: usize = 480;

/// Whether a step's runs are still to come. Before them, a plan may rightly hold fresh random values anywhere.
#[derive(Clone, Copy, PartialEq)]
pub enum When {
    BeforeRuns,
    AfterRuns,
}

/// Calls the plugin many times for each object, writing nothing, and fails if the plans vary as they must not.
pub async fn plans_do_not_vary(stage: &Stage, module: &Module, when: When) -> Result<()> {
    let mut replay = replica(stage, stage.cluster.clone(), &stage.services, stage.seed);
    let parents = replay.parents().await?;
    let calls = (CALLS_PER_STEP / parents.len().max(1)).clamp(2, CALLS_PER_OBJECT);
    for target in &parents {
        let mut runs = Vec::new();
        while runs.len() < calls
            && let Some(run) = replay.prepare(target).await?
            && run.program.rule_for(&target.resource, &run.parent).is_some()
        {
            runs.push(describe::proposal(target, &run.propose(module).await, false));
        }
        let mut changed = reordered_parts(&runs);
        if changed.is_empty() && when == When::AfterRuns {
            changed = differences_among("", &runs.into_iter().map(lasting_parts).collect::<Vec<_>>());
        }
        ensure!(
            changed.is_empty(),
            "the plan for {target} differs between calls with the same input. The likely cause is Go's map order, which \
             is random: range over slices.Sorted(maps.Keys(m)). If it is a random value, draw that only while its object \
             is absent. These differ:\n  {}",
            changed.join("\n  ")
        );
    }
    Ok(())
}

/// How the first value differs from the next one that is not the same.
fn differences_among(path: &str, values: &[Value]) -> Vec<String> {
    let other = values.iter().find(|value| **value != values[0]);
    other.map_or_else(Vec::new, |other| json::differences_below(path.into(), &values[0], other))
}

/// Finds the entries and requests that have the same characters in every run, but not in the same order. A random value
/// does not do that.
fn reordered_parts(runs: &[Value]) -> Vec<String> {
    let reordered = |path: &str, values: Vec<Value>| {
        let letters: HashSet<_> = values.iter().map(|value| sorted(value.to_string().into_bytes())).collect();
        if letters.len() == 1 { differences_among(path, &values) } else { Vec::new() }
    };
    // The order of the reads does not matter, but their own text does, since equal requests are shared.
    let requests = |run: &Value| sorted(items(&run["reads"]).iter().map(|it| it["http"].to_string()).collect()).into();
    let entries = 0..runs.first().map_or(0, |run| items(&run["plan"]).len());
    let in_plan = entries.flat_map(|index| {
        reordered(&format!("plan[{index}]"), runs.iter().map(|run| run["plan"][index].clone()).collect())
    });
    in_plan.chain(reordered("requests", runs.iter().map(requests).collect())).collect()
}

fn sorted<T: Ord>(mut all: Vec<T>) -> Vec<T> {
    all.sort_unstable();
    all
}

/// Leaves out of a described run whatever may rightly hold a fresh random value, because it is not written over an
/// earlier one.
fn lasting_parts(mut run: Value) -> Value {
    let mut is_written = ["ready", "progressing", "waiting"].contains(&text(&run["outcome"]));
    let writes = run["writes"].take();
    let is_created = |target: &Value| items(&writes).iter().any(|it| it["verb"] == "create" && it["target"] == *target);
    for entry in run["plan"].as_array_mut().into_iter().flatten() {
        if entry["action"] == "barrier" {
            // A write or a send that is still due after the step's runs has failed, and may hold up what follows.
            is_written &= items(&writes).iter().all(|write| write["verb"] == "update");
        } else if entry["action"] == "send" {
            *entry = json!({"endpoint": entry["request"]["endpoint"], "method": entry["request"]["method"]});
        } else if !is_written || entry["options"]["ifAbsent"] == true || is_created(&entry["target"]) {
            *entry = json!({"target": entry["target"]});
        }
    }
    json::object_mut(&mut run).retain(|key, _| !["reads", "output", "requeueAfter"].contains(&key.as_str()));
    run
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_part_that_is_a_permutation_in_every_run_counts_as_reordered() {
        let planned = |values: [&str; 3]| reordered_parts(&values.map(|value| json!({"plan": ["same", {"v": value}]})));
        assert_eq!(planned(["a,b", "a,b", "b,a"]), ["plan[1].v"]);
        assert_eq!([planned(["12", "21", "47"]), planned(["a"; 3])], [[""; 0]; 2]);
        let read = |urls: [&str; 2]| json!({"reads": urls.map(|url| json!({"http": url}))});
        assert_eq!(reordered_parts(&[read(["/a", "/b"]), read(["/b", "/a"])]), [""; 0]);
        assert_eq!(reordered_parts(&[read(["/a", "/b?x&y"]), read(["/a", "/b?y&x"])]), ["requests[1]"]);
    }

    #[test]
    fn a_random_value_counts_only_where_it_would_replace_another() {
        let varies = |outcome: &str, options: Value, verb: &str| {
            let [one, other] = ["a", "b"].map(|drawn| {
                let plan = json!([{"action": "apply", "target": "x", "object": drawn, "options": options}]);
                let writes = json!([{"verb": verb, "target": "x"}]);
                lasting_parts(json!({"outcome": outcome, "plan": plan, "writes": writes, "output": drawn}))
            });
            one != other
        };
        assert!(varies("ready", Value::Null, "update"));
        assert!(!varies("ready", json!({"ifAbsent": true}), "update"));
        assert!(!varies("waiting", Value::Null, "create"));
        assert!(!varies("invalid", Value::Null, "update"));
    }
}
