//! What is checked after every step, with nothing for the author to write.

use std::sync::Arc;

use anyhow::{Result, bail};
use tenon_core::json;

use crate::diff::essence;
use crate::memory::MemoryCluster;
use crate::stage::{Snapshot, Stage};

/// Each field that differs, as `Kind namespace/name: path`.
pub fn differences(one: &Snapshot, other: &Snapshot) -> Vec<String> {
    let mut found = Vec::new();
    for target in one.keys().chain(other.keys().filter(|target| !one.contains_key(target))) {
        match (one.get(target), other.get(target)) {
            (Some(one), Some(other)) => found.extend(
                json::differences(&essence(one), &essence(other)).iter().map(|path| format!("  {target}: {path}")),
            ),
            _ => found.push(format!("  {target}: whether it exists")),
        }
    }
    found
}

fn understudy(stage: &Stage, cluster: &MemoryCluster, seed: u8) -> Stage {
    let mut copy = Stage::new(Arc::new(cluster.fork()), stage.kinds.clone(), stage.program.clone(), stage.now);
    copy.seed = seed;
    copy
}

/// A host that restarts a moment later must find nothing to write.
pub async fn settled_run_writes_nothing(stage: &Stage, settled: &MemoryCluster) -> Result<()> {
    let mut later = understudy(stage, settled, 1);
    later.now = stage.now.checked_add(jiff::SignedDuration::from_secs(1))?;
    let mut parents = later.parents().await?;
    parents.retain(|parent| stage.timers.get(parent).is_none_or(|due| *due > later.now));
    let before = later.snapshot().await?;
    if later.round(&parents).await? {
        let changed = differences(&before, &later.snapshot().await?).join("\n");
        bail!(
            "a settled object is written again a second later. Keep the clock out of the plan, or ask for a timer. These change:\n{changed}"
        );
    }
    Ok(())
}

/// Stops the host after each single write in turn, lets a new one go on, and compares the end with the undisturbed one.
pub async fn any_write_may_be_the_last(stage: &Stage, unsettled: &MemoryCluster) -> Result<()> {
    let writes = stage.journal.lock().writes.clone();
    if writes.len() < 2 {
        return Ok(());
    }
    let end = stage.snapshot().await?;
    let end_after = async |seed, stop_after| {
        let mut replay = understudy(stage, unsettled, seed);
        replay.journal.lock().stop_after = stop_after;
        replay.settle(false).await?;
        replay.journal.lock().stop_after = None;
        replay.forget();
        replay.settle(false).await?;
        anyhow::Ok(differences(&end, &replay.snapshot().await?))
    };
    // What differs under other random seeds alone is generated, and cannot be compared.
    let mut generated = Vec::new();
    for (index, written) in writes.iter().enumerate().take(writes.len() - 1) {
        let mut changed = end_after(stage.seed, Some(index + 1)).await?;
        if !changed.is_empty() && generated.is_empty() {
            generated = [end_after(2, None).await?, end_after(3, None).await?].concat();
        }
        changed.retain(|field| !generated.contains(field));
        if !changed.is_empty() {
            let advice = "Plan each object from what is read, and not from whether an earlier one exists";
            bail!(
                "if the host stops after write {} ({written}), the end is different. {advice}. These differ:\n{}",
                index + 1,
                changed.join("\n")
            );
        }
    }
    Ok(())
}
