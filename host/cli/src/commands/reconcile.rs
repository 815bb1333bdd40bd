//! `tenon reconcile`: has the host run objects now, and waits for the result.

use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use clap::{ArgGroup, Args};
use serde_json::json;
use tenon_core::spec::{ConditionType, Objects, RECONCILE_ANNOTATION, ReconcileRequest};
use tenon_core::{Target, units};
use tenon_engine::describe;
use tenon_operator::runner::Direct;

use crate::connection::{Connection, dns_label};
use crate::installed::Installed;
use crate::locate::{Located, PluginChoice, Search};
use crate::output::{Output, one_line, print, print_json};
use crate::verdict::POLL_INTERVAL;

#[derive(Args)]
#[command(group(ArgGroup::new("objects").required(true)))]
pub struct Reconcile {
    /// The object, or one of its children
    #[arg(value_name = "KIND/NAME", group = "objects")]
    object: Option<String>,
    /// Run every object of this Plugin instead
    #[arg(long, value_name = "PLUGIN", value_parser = dns_label, group = "objects", conflicts_with = "plugin")]
    all: Option<String>,
    #[command(flatten)]
    plugin: PluginChoice,
    /// How long to wait for the result
    #[arg(long, default_value = "5m", value_name = "DURATION", value_parser = units::duration)]
    timeout: Duration,
    #[command(flatten)]
    output: Output,
}

impl Reconcile {
    /// Exits with 0 if every object that was run is ready, and with 1 if not.
    pub async fn run(self, connection: &Connection) -> Result<ExitCode> {
        let sources = connection.sources().await?;
        let (installed, target) = match &self.all {
            Some(plugin) => (Installed::find(&sources, plugin).await?, None),
            None => {
                let object = self.object.as_deref().unwrap_or_default();
                ensure!(object.contains('/'), "name one object as KIND/NAME, or a Plugin with --all");
                let cluster = &Direct::new(sources.api.clone());
                let search = Search { sources: &sources, cluster, namespace: connection.namespace.as_deref() };
                let Located { installed, target, .. } = search.locate(object, &self.plugin).await?;
                (installed, Some(target))
            }
        };
        let name = &installed.plugin.name;
        ensure!(!installed.plugin.spec.suspend, "{name} is suspended, so nothing runs: remove its spec.suspend");
        ensure!(installed.status.active.is_some(), "{name} has no active revision: see `tenon status {name}`");
        let trouble = installed.status.condition(ConditionType::Ready).filter(|ready| ready.is_true() != Some(true));
        let trouble =
            trouble.map(|ready| format!("{name} is not ready: {}: {}", ready.reason, one_line(&ready.message)));
        trouble.iter().for_each(|trouble| eprintln!("warning: the host may not be able to answer, since {trouble}"));

        let advice = format!("check that a host of release 0.2.0 or later is running, and see `tenon status {name}`");
        let timed_out =
            || format!("the request stands, but has no answer after {:?}: {}", self.timeout, trouble.unwrap_or(advice));
        let objects = tokio::time::timeout(self.timeout, ask(&installed, target.as_ref()))
            .await
            .ok()
            .with_context(timed_out)??;
        if let Some(target) = target.as_ref().filter(|_| objects.total == 0) {
            bail!("the host did not run {target}, since it is gone or is not selected: see `tenon status {name}`");
        }
        if self.output.is_json() {
            let Objects { total, ready, failing } = &objects;
            let object = target.as_ref().map(describe::target);
            print_json(&json!({"plugin": name, "object": object, "total": total, "ready": ready, "failing": failing}));
        } else {
            show(name, target.as_ref(), &objects);
        }
        Ok(ExitCode::from(u8::from(objects.ready < objects.total)))
    }
}

/// The annotation holds one request. If someone else's replaces this one, it is made again once that has its answer.
async fn ask(installed: &Installed, target: Option<&Target>) -> Result<Objects> {
    loop {
        let token = format!("{:.6}-{}", jiff::Timestamp::now(), std::process::id());
        let request = ReconcileRequest::new(&token, target);
        installed.patch(json!({"metadata": {"annotations": {RECONCILE_ANNOTATION: request.0}}})).await?;
        loop {
            let Installed { object, status, .. } =
                Installed::poll(&installed.sources, &installed.plugin.name, POLL_INTERVAL).await?;
            match (status.reconciled, ReconcileRequest::on(&object)) {
                (Some(answer), _) if answer.request == request.0 => return Ok(answer.objects),
                (Some(answer), Some(latest)) if answer.request == latest.0 => break,
                (_, None) => break,
                _ => {}
            }
        }
    }
}

fn show(plugin: &str, target: Option<&Target>, Objects { total, ready, failing }: &Objects) {
    match target {
        Some(target) if ready == total => print(format!("{target} was run, and is ready\n")),
        Some(_) => {}
        None => print(format!("The host has been through all objects of {plugin}, and {ready} of {total} are ready\n")),
    }
    for one in failing {
        print(format!("{} is not ready: {}: {}\n", one.object, one.reason, one_line(&one.message)));
    }
    if total - ready > failing.len() as i64 {
        print(format!("`tenon status {plugin}` lists the others\n"));
    }
}
