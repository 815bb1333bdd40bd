//! Catches a plan that depends on the order in which Go visits a map.
//!
//! Go draws that order from the call's random seed. The other checks try only a few seeds, and a small map keeps its
//! order for most of them. So a plan could pass those, and still be written again and again in a cluster.

use anyhow::{Result, bail};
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

/// Calls the plugin many times for each object, writing nothing, and fails if two of the plans differ.
pub async fn plans_do_not_vary(stage: &Stage, module: &Module) -> Result<()> {
    let mut replay = replica(stage, stage.cluster.clone(), &stage.services, stage.seed);
    let parents = replay.parents().await?;
    let calls = (CALLS_PER_STEP / parents.len().max(1)).clamp(2, CALLS_PER_OBJECT);
    for target in &parents {
        let mut first = None;
        for _ in 0..calls {
            let run = replay.prepare(target).await?;
            let Some(run) = run.filter(|run| run.program.rule_for(&target.resource, &run.parent).is_some()) else {
                break;
            };
            let plan = lasting_parts(describe::proposal(target, &run.propose(module).await, false));
            let changed = json::differences(first.get_or_insert_with(|| plan.clone()), &plan);
            if !changed.is_empty() {
                bail!(
                    "the plan for {target} differs between calls with the same input. The likely cause is Go's map order, \
                     which is random: range over slices.Sorted(maps.Keys(m)). If it is a random value, draw that only \
                     while its object is absent. These differ:\n  {}",
                    changed.join("\n  ")
                );
            }
        }
    }
    Ok(())
}

/// Leaves out of a described run whatever may rightly hold a fresh random value, because it is not written over an
/// earlier one.
fn lasting_parts(mut run: Value) -> Value {
    let is_written = ["ready", "progressing", "waiting"].contains(&text(&run["outcome"]));
    let writes = run["writes"].take();
    let is_created = |target: &Value| items(&writes).iter().any(|it| it["verb"] == "create" && it["target"] == *target);
    for entry in run["plan"].as_array_mut().into_iter().flatten() {
        if entry["action"] == "send" {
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
    fn a_random_value_counts_only_where_it_would_replace_another() {
        let varies = |outcome: &str, options: Value, verb: &str| {
            let [one, other] = ["a", "b"].map(|drawn| {
                let plan = json!([{"action": "apply", "target": "x", "object": drawn, "options": options}]);
                let writes = json!([{"verb": verb, "target": "x"}]);
                lasting_parts(json!({"outcome": outcome, "plan": plan, "writes": writes, "output": drawn}))
            });
            one != other
        };
        assert!(varies("ready", Value::Null, "apply"));
        assert!(!varies("ready", json!({"ifAbsent": true}), "apply"));
        assert!(!varies("waiting", Value::Null, "create"));
        assert!(!varies("invalid", Value::Null, "apply"));
    }
}
