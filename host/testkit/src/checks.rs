//! The checks that follow every step of every case, with nothing for the author to write.

use std::collections::HashSet;
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use serde_json::json;
use tenon_core::Target;
use tenon_core::decide::receipt::{self, SENDING_ANNOTATION};
use tenon_core::decide::status::Verdict;
use tenon_engine::Cluster;

use crate::end::End;
use crate::memory::MemoryCluster;
use crate::services::MemoryServices;
use crate::stage::{Checkpoints, Snapshot, Stage, differences};

/// Makes a stage with the same plugin and time as `stage`, on another cluster and a copy of `services`.
pub fn replica(stage: &Stage, cluster: Arc<dyn Cluster>, services: &MemoryServices, seed: u8) -> Stage {
    let mut copy = Stage::new(cluster, stage.kinds.clone(), stage.program.clone(), stage.now);
    copy.seed = seed;
    copy.services = services.fork().into();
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

/// Checks that a host which restarts a second later finds nothing to write or send.
pub async fn settled_run_writes_nothing(stage: &Stage, settled: Arc<dyn Cluster>) -> Result<()> {
    let mut later = replica(stage, settled, &stage.services, 1);
    later.now = stage.now.checked_add(jiff::SignedDuration::from_secs(1))?;
    let mut parents = later.parents().await?;
    parents.retain(|parent| stage.timers.get(parent).is_none_or(|due| *due > later.now));
    parents.retain(|parent| !stage.sending.contains(parent));
    let before = later.snapshot().await?;
    let has_written = later.round(&parents).await?;
    ensure_no_crash(stage, &later).context("if the host restarts a second later")?;
    if let Some(send) = later.journal.lock().sends.first() {
        bail!("a host that restarts a second later sends {send}. Keep the clock out of the plan, or ask for a timer");
    }
    if has_written {
        let changed = differences(&before, &later.snapshot().await?).join("\n");
        bail!(
            "a settled object is written again a second later. Keep the clock out of the plan, or ask for a timer. These change:\n{changed}"
        );
    }
    Ok(())
}

/// The cluster and the outside services before a step's runs.
pub type Unsettled = (MemoryCluster, MemoryServices);

/// Checks that the host may crash after any one write, or lose the reply to any one send: a new host must reach the same
/// end as an undisturbed one, whose objects are `after`.
pub async fn any_write_may_be_the_last(
    stage: &Stage,
    unsettled: &Unsettled,
    settled: &MemoryCluster,
    after: &Snapshot,
) -> Result<()> {
    let (writes, has_sends) = {
        let journal = stage.journal.lock();
        (journal.writes.len(), !journal.sends.is_empty())
    };
    if writes < 2 && !has_sends {
        return Ok(());
    }
    let end = End::new(stage, after.clone());
    // The step itself ends between a send and its outcome, and a new host would rightly get further.
    if end.has_open_receipt() {
        return Ok(());
    }

    // A crash leaves the cluster as it was after the last write, so one replay yields the state after every crash.
    let cluster = Arc::new(unsettled.0.fork());
    let mut crashing = replica(stage, cluster.clone(), &unsettled.1, stage.seed);
    crashing.journal.lock().stop_after = (!has_sends).then(|| writes - 1);
    let services = crashing.services.clone();
    crashing.journal.lock().checkpoints = Some(Checkpoints { cluster, services, copies: Vec::new() });
    crashing.settle(false).await?;
    let crashes = crashing.journal.lock().checkpoints.take().into_iter().flat_map(|taken| taken.copies);

    // A plugin is a pure function of what it reads. So a new host's runs need not be followed past a state from which
    // earlier runs have reached the right end.
    let mut proven = HashSet::from([(settled.fingerprint(), stage.services.fingerprint())]);
    let mut generated = None;
    for (condition, cluster, services) in crashes {
        let (cluster, mut trail) = (Arc::new(cluster), Vec::new());
        let mut replay = crashing.restarted_on(cluster.clone(), services);
        let services = replay.services.clone();
        let mut is_proven = || {
            trail.push((cluster.fingerprint(), services.fingerprint()));
            trail.last().is_some_and(|state| proven.contains(state))
        };
        replay.settle_until(false, &mut is_proven).await.with_context(|| condition.clone())?;
        let has_lost_receipt = has_sends && outwait_receipts(&replay).await?;
        if has_lost_receipt {
            replay.settle_until(false, &mut is_proven).await.with_context(|| condition.clone())?;
        }
        ensure_no_crash(stage, &replay).with_context(|| condition.clone())?;
        if !trail.last().is_some_and(|state| proven.contains(state)) {
            let mut changed = end.differences(&End::of(&replay).await?);
            if !changed.is_empty() && generated.is_none() {
                generated = Some(generated_fields(stage, unsettled, &end).await?);
            }
            changed.retain(|field| !generated.iter().flatten().any(|generated| generated == field));
            if !changed.is_empty() {
                let advice = advice(has_lost_receipt, !replay.journal.lock().sends.is_empty());
                bail!("{condition}, the end is different. {advice}. These differ:\n{}", changed.join("\n"));
            }
        }
        proven.extend(trail);
    }
    Ok(())
}

fn advice(has_lost_receipt: bool, has_sent: bool) -> &'static str {
    if has_lost_receipt {
        "When a receipt is unknown, look for what the send may have made. Use it, or revoke it and delete the receipt"
    } else if has_sent {
        "Plan each send only while a read shows that it is needed, or give it a receipt"
    } else {
        "Plan each object from what is read, and not from whether an earlier one exists"
    }
}

/// Makes each receipt that is `sending` overdue, and returns whether there was one. Moving the clock would do that too,
/// but might change what the plugin plans.
async fn outwait_receipts(stage: &Stage) -> Result<bool> {
    let mut receipts = stage.snapshot().await?;
    receipts.retain(|_, object| object["metadata"]["annotations"][SENDING_ANNOTATION].is_string());
    let since = stage.now.checked_sub(receipt::PATIENCE)?.to_string();
    for target in receipts.keys() {
        stage.patch(target, &json!({"metadata": {"annotations": {SENDING_ANNOTATION: since}}})).await?;
    }
    Ok(!receipts.is_empty())
}

/// Lists the fields that differ between undisturbed runs with other random seeds. Those cannot be compared.
async fn generated_fields(stage: &Stage, (cluster, services): &Unsettled, end: &End) -> Result<Vec<String>> {
    let mut generated = Vec::new();
    for seed in [2, 3] {
        let mut replay = replica(stage, Arc::new(cluster.fork()), services, seed);
        replay.settle(false).await?;
        generated.extend(end.differences(&End::of(&replay).await?));
    }
    Ok(generated)
}
