//! The checks that follow every step of every case, with nothing for the author to write.

use std::sync::Arc;

use anyhow::{Result, bail};

use crate::memory::MemoryCluster;
use crate::stage::{Checkpoints, Stage, differences};

/// Makes a stage with the same plugin and time as `stage`, on another cluster.
fn replica(stage: &Stage, cluster: Arc<MemoryCluster>, seed: u8) -> Stage {
    let mut copy = Stage::new(cluster, stage.kinds.clone(), stage.program.clone(), stage.now);
    copy.seed = seed;
    copy
}

/// Checks that a host which restarts a second later finds nothing to write.
pub async fn settled_run_writes_nothing(stage: &Stage, settled: &MemoryCluster) -> Result<()> {
    let mut later = replica(stage, Arc::new(settled.fork()), 1);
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

/// Checks that the host may crash after any one write: a new host must reach the same end as an undisturbed one.
pub async fn any_write_may_be_the_last(stage: &Stage, unsettled: &MemoryCluster) -> Result<()> {
    let writes = stage.journal.lock().writes.len();
    if writes < 2 {
        return Ok(());
    }
    let end = stage.snapshot().await?;
    let differences_at_end = async |mut replay: Stage| {
        replay.settle(false).await?;
        anyhow::Ok(differences(&end, &replay.snapshot().await?))
    };

    // A crash leaves the cluster as it was after the last write, so one replay yields the state after every crash.
    let cluster = Arc::new(unsettled.fork());
    let mut crashing = replica(stage, cluster.clone(), stage.seed);
    crashing.journal.lock().stop_after = Some(writes - 1);
    crashing.journal.lock().checkpoints = Some(Checkpoints { cluster, copies: Vec::new() });
    crashing.settle(false).await?;
    let journal = std::mem::take(&mut *crashing.journal.lock());
    let crashes = journal.writes.iter().zip(journal.checkpoints.into_iter().flat_map(|taken| taken.copies));

    // A field that differs between undisturbed replays with other random seeds is generated, and cannot be compared.
    let mut generated = Vec::new();
    for (index, (written, cluster)) in crashes.enumerate() {
        let mut changed = differences_at_end(crashing.restarted_on(Arc::new(cluster))).await?;
        if !changed.is_empty() && generated.is_empty() {
            for seed in [2, 3] {
                generated.extend(differences_at_end(replica(stage, Arc::new(unsettled.fork()), seed)).await?);
            }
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
