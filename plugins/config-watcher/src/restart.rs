//! Rolls the Deployments that read the target.

use tenon_sdk::names;
use tenon_sdk::prelude::*;
use tenon_sdk::workload::Rollout;

use crate::spec::Watch;

#[derive(Default)]
pub struct Restarts<'a> {
    pub is_any_due: bool,
    pub missing: Vec<&'a str>,
}

/// Puts `stamp` on each pod template. The key is this watch's own, so that two watches can share a Deployment.
pub fn plan<'a>(watch: &'a Watch, stamp: &str) -> Result<Restarts<'a>> {
    let key = format!("config.tenon.dev/{}", names::safe_label(watch.name()));
    let mut restarts = Restarts::default();
    for name in &watch.spec.restart {
        let deployment = Kind::DEPLOYMENT.named(name);
        match Rollout::read(&deployment)? {
            None => restarts.missing.push(name),
            Some(live) if live.template()["metadata"]["annotations"][&key] == stamp => {}
            Some(_) => {
                plan::patch(&deployment, &json!({"spec": {"template": {"metadata": {"annotations": {&key: stamp}}}}}))?;
                restarts.is_any_due = true;
            }
        }
    }
    Ok(restarts)
}
