//! The checks that follow every step of every case, with nothing for the author to write.

use std::collections::HashSet;
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use tenon_core::Target;
use tenon_core::decide::status::Verdict;
use tenon_engine::Cluster;

use crate::memory::MemoryCluster;
use crate::stage::{Checkpoints, Snapshot, Stage, differences};

/// Makes a stage with the same plugin and time as `stage`, on another cluster.
fn replica(stage: &Stage, cluster: Arc<dyn Cluster>, seed: u8) -> Stage {
    let mut copy = Stage::new(cluster, stage.kinds.clone(), stage.program.clone(), stage.now);
    copy.seed = seed;
    copy
}

/// Fails if the plugin crashed in `replay`, and hands that run's output to `stage`. An object that crashed there too is
/// expected to, or else the step would have failed by now.
fn ensure_no_crash(stage: &Stage, replay: &Stage) -> Result<()> {
    let (mut journal, mut replayed) = (stage.journal.lock(), replay.journal.lock());
    let is_expected = |(target, verdict): &(Target, Verdict)| {
        let in_step = journal.crashes.iter().filter(|(it, _)| it == target).map(|(_, verdict)| verdict);
        in_step.chain(stage.verdicts.get(target)).any(|seen| seen.host_reason() == verdict.host_reason())
    };
    let crash = replayed.crashes.iter().find(|crash| !is_expected(crash));
    let Some((target, verdict)) = crash.cloned() else { return Ok(()) };
    journal.printed.append(&mut replayed.printed);
    journal.crashes.push((target.clone(), verdict.clone()));
    bail!("a run of {target} ends as {}: {}", verdict.cause().reason, verdict.cause().message)
}

/// Checks that a host which restarts a second later finds nothing to write.
pub async fn settled_run_writes_nothing(stage: &Stage, settled: Arc<dyn Cluster>) -> Result<()> {
    let mut later = replica(stage, settled, 1);
    later.now = stage.now.checked_add(jiff::SignedDuration::from_secs(1))?;
    let mut parents = later.parents().await?;
    parents.retain(|parent| stage.timers.get(parent).is_none_or(|due| *due > later.now));
    let before = later.snapshot().await?;
    let has_written = later.round(&parents).await?;
    ensure_no_crash(stage, &later).context("if the host restarts a second later")?;
    if has_written {
        let changed = differences(&before, &later.snapshot().await?).join("\n");
        bail!(
            "a settled object is written again a second later. Keep the clock out of the plan, or ask for a timer. These change:\n{changed}"
        );
    }
    Ok(())
}

/// Checks that the host may crash after any one write: a new host must reach the same `end` as an undisturbed one.
pub async fn any_write_may_be_the_last(
    stage: &Stage,
    unsettled: &MemoryCluster,
    settled: &MemoryCluster,
    end: &Snapshot,
) -> Result<()> {
    let writes = stage.journal.lock().writes.len();
    if writes < 2 {
        return Ok(());
    }

    // A crash leaves the cluster as it was after the last write, so one replay yields the state after every crash.
    let cluster = Arc::new(unsettled.fork());
    let mut crashing = replica(stage, cluster.clone(), stage.seed);
    crashing.journal.lock().stop_after = Some(writes - 1);
    crashing.journal.lock().checkpoints = Some(Checkpoints { cluster, copies: Vec::new() });
    crashing.settle(false).await?;
    let journal = std::mem::take(&mut *crashing.journal.lock());
    let crashes = journal.writes.iter().zip(journal.checkpoints.into_iter().flat_map(|taken| taken.copies));

    // A plugin is a pure function of what it reads. So a new host's runs need not be followed past a state from which
    // earlier runs have reached the right end.
    let mut proven = HashSet::from([settled.fingerprint()]);
    let mut generated = None;
    for (index, (written, cluster)) in crashes.enumerate() {
        let condition = || format!("if the host stops after write {} ({written})", index + 1);
        let (cluster, mut trail) = (Arc::new(cluster), Vec::new());
        let mut replay = crashing.restarted_on(cluster.clone());
        let is_proven = || {
            trail.push(cluster.fingerprint());
            trail.last().is_some_and(|state| proven.contains(state))
        };
        replay.settle_until(false, is_proven).await.with_context(condition)?;
        ensure_no_crash(stage, &replay).with_context(condition)?;
        if !trail.last().is_some_and(|state| proven.contains(state)) {
            let mut changed = differences(end, &replay.snapshot().await?);
            if !changed.is_empty() && generated.is_none() {
                generated = Some(generated_fields(stage, unsettled, end).await?);
            }
            changed.retain(|field| !generated.iter().flatten().any(|generated| generated == field));
            if !changed.is_empty() {
                let advice = "Plan each object from what is read, and not from whether an earlier one exists";
                bail!("{}, the end is different. {advice}. These differ:\n{}", condition(), changed.join("\n"));
            }
        }
        proven.extend(trail);
    }
    Ok(())
}

/// Lists the fields that differ between undisturbed runs with other random seeds. Those cannot be compared.
async fn generated_fields(stage: &Stage, unsettled: &MemoryCluster, end: &Snapshot) -> Result<Vec<String>> {
    let mut generated = Vec::new();
    for seed in [2, 3] {
        let mut replay = replica(stage, Arc::new(unsettled.fork()), seed);
        replay.settle(false).await?;
        generated.extend(differences(end, &replay.snapshot().await?));
    }
    Ok(generated)
}
