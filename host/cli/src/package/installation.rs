//! Installs a package: first works out and checks every write, and then makes them.

use std::process::ExitCode;

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde_json::{Value, json};
use tenon_core::k8s::write::{Verb, Write, only_if_absent, with_preconditions};
use tenon_core::package::Description;
use tenon_core::package::rights::{self, KnownKinds, Right};
use tenon_core::package::spec::{Delivery, combine};
use tenon_core::spec::rbac::Account;
use tenon_core::spec::{API_VERSION, PluginReason};
use tenon_core::{Plugin, Target, json};
use tenon_operator::Api;
use tenon_operator::host::install::{ESTABLISHED_WITHIN, established};
use tenon_operator::kube::{HOST_MANAGER, resources};
use tenon_operator::modules::{Sources, config_map_of};

use super::choices::Choices;
use super::crds::{CrdStep, crd_step};
use super::{Fetched, consent, kinds, roles};
use crate::config_maps::ConfigMaps;
use crate::installed::Installed;
use crate::verdict::Wait;

/// All that one `tenon add` would write.
pub struct Installation {
    sources: Sources,
    existing: Option<Installed>,
    plugin: Plugin,
    manifest: Value,
    digest: String,
    kinds: KnownKinds,
    crds: Vec<(Target, Value, CrdStep)>,
    roles: Vec<(Target, Value)>,
    /// `None` if the host takes the module from a registry.
    module: Option<ConfigMaps>,
}

impl Installation {
    /// Reads the cluster, checks any signature, and writes nothing. `patch` is merged into the spec last.
    pub async fn prepare(
        sources: Sources,
        package: &Fetched,
        description: &Description,
        choices: &Choices,
        patch: &Value,
    ) -> Result<Self> {
        let (name, digest) = (choices.name_for(description), &package.wasm.digest);
        check_cluster(&sources).await?;
        let existing = match Installed::find_if_there(&sources, name).await? {
            Some(existing) => Some(existing.check_host_namespace().await?),
            None => None,
        };
        let delivery = package.image.as_deref().map_or(Delivery::File(digest), Delivery::Image);
        let kept = existing.as_ref().map(|existing| existing.object.field("spec"));
        let spec = combine(&description.spec, kept.as_ref(), patch, delivery).map_err(anyhow::Error::msg)?;
        let manifest = json!({"apiVersion": API_VERSION, "kind": "Plugin", "metadata": {"name": name}, "spec": spec});
        let plugin =
            Plugin::from_manifest(&manifest).map_err(|cause| anyhow!("the Plugin would be invalid: {cause}"))?;
        ensure!(
            plugin.spec.rollout.pin.is_none(),
            "{name} is pinned, so it would not run this module: pass --spec with `rollout: {{pin: null}}`"
        );
        let module = match (&plugin.spec.image, &plugin.spec.verify) {
            (None, None) => Some(ConfigMaps::new(
                name,
                config_map_of(&sources.host_namespace, &plugin),
                &ConfigMaps::pack(&package.wasm)?,
            )),
            (None, Some(_)) => bail!("{name} accepts only signed images: add it from a registry, and not from a file"),
            (Some(_), _) => {
                // This is the host's own way to the module, with its pull Secret and its keys.
                match sources.find(&plugin, None).await {
                    Err(problem) if package.image.is_none() && problem.reason == PluginReason::AwaitingModule => bail!(
                        "{name} runs an image that does not hold this file: publish the file and add its image, or pass --spec with `image: null`"
                    ),
                    found => found.context("the host would not accept the Plugin's image")?,
                };
                None
            }
        };
        let mut crds = Vec::new();
        for crd in &description.crds {
            crds.push(crd_step(&sources.api, name, crd).await?);
        }
        let account = Account { namespace: &sources.host_namespace, name: &choices.service_account };
        let own_crds = crds.iter().filter(|(.., step)| !matches!(step, CrdStep::Leave)).map(|(_, crd, _)| crd);
        let mut kinds = kinds::offline(&plugin.spec, own_crds);
        let earlier_kinds = existing.iter().flat_map(|existing| existing.plugin.spec.kinds());
        kinds.extend(kinds::served(&sources.api, Vec::from_iter(earlier_kinds.chain(plugin.spec.kinds()))).await?);
        kinds::check_exist(&plugin.spec, &kinds)?;
        let roles = roles::needed(&plugin, &kinds, account);
        Ok(Self { sources, existing, plugin, manifest, digest: digest.clone(), kinds, crds, roles, module })
    }

    fn rights_before(&self) -> Option<Vec<Right>> {
        self.existing.as_ref().map(|existing| rights::of(&existing.plugin.spec, &self.kinds))
    }

    fn rights(&self) -> Vec<Right> {
        rights::of(&self.plugin.spec, &self.kinds)
    }

    /// Whether the Plugin exists, and would gain no right.
    pub fn gains_no_right(&self) -> bool {
        self.rights_before().is_some_and(|before| self.rights().iter().all(|it| before.contains(it)))
    }

    /// The cluster, the CRDs and the rights, for the person who is asked.
    pub fn summary(&self) -> String {
        let mut summary = format!("The cluster is {}\n", self.sources.api.server);
        for (target, _, step) in &self.crds {
            let fate = match step {
                CrdStep::Create => "will be created",
                CrdStep::Update => "will be kept up to date",
                CrdStep::Leave => "will be left as it is, since it was not added for this Plugin",
            };
            summary += &format!("The CRD {} {fate}\n", target.name);
        }
        let active = self.existing.as_ref().and_then(|existing| existing.status.active.as_ref());
        if let Some(active) = active.filter(|active| active.digest != self.digest) {
            summary +=
                &format!("It replaces the module {}, and gets its objects, config and endpoints\n", active.digest);
        }
        let was_checked = self.existing.as_ref().is_some_and(|existing| existing.plugin.spec.verify.is_some());
        summary += &match &self.plugin.spec.verify {
            Some(verify) => format!("A key in the Secret {} has signed the image\n", verify.keys_secret),
            None if was_checked => "The check of signatures will be turned OFF\n".into(),
            None => "No signature is checked\n".into(),
        };
        summary + &consent::summary(&self.plugin.name, self.rights_before().as_deref(), &self.rights())
    }

    /// Every object, in the order in which to apply them.
    pub fn into_manifests(self) -> Vec<Value> {
        let crds = self.crds.into_iter().filter(|(.., step)| !matches!(step, CrdStep::Leave)).map(|(_, crd, _)| crd);
        let roles = self.roles.into_iter().map(|(_, role)| role);
        let module = self.module.into_iter().flat_map(ConfigMaps::into_manifests);
        crds.chain(roles).chain([self.manifest]).chain(module).collect()
    }

    fn plugin_write(&self) -> (Target, Verb) {
        let verb = match &self.existing {
            Some(Installed { object, .. }) => {
                // The host writes the status all the time, so the version cannot be a precondition.
                let patch = json!({"spec": json::patch_between(&object.field("spec"), &self.manifest["spec"])});
                Verb::Merge(with_preconditions(patch, object, false))
            }
            None => Verb::Create(self.manifest.clone()),
        };
        (resources::plugins().target("", &self.plugin.name), verb)
    }

    /// Makes the writes, and waits until the Plugin is ready. Each write can be repeated, so a second try finishes the
    /// job of one that was cut off.
    pub async fn carry_out(&self, wait: &Wait) -> Result<ExitCode> {
        let api = &self.sources.api;
        let mut groundwork = Vec::new();
        for (target, crd, step) in &self.crds {
            match step {
                CrdStep::Create => groundwork.push((target.clone(), Verb::Apply(only_if_absent(crd.clone())))),
                CrdStep::Update => groundwork.push((target.clone(), Verb::Apply(crd.clone()))),
                CrdStep::Leave => {}
            }
        }
        for (target, role) in &self.roles {
            groundwork.push((target.clone(), Verb::Apply(roles::with_present_rules(api, target, role).await?)));
        }
        for (target, verb) in groundwork.iter().cloned().chain([self.plugin_write()]) {
            let write = Write { target, verb, dry_run: true };
            let tried = api.write(HOST_MANAGER, &write).await;
            let tried =
                tried.with_context(|| format!("nothing was written, since the cluster refuses {}", write.target))?;
            // A create drops, with no error, the fields that an older CRD lacks. One of those may be `verify`.
            if let (Verb::Create(_), Some(kept)) = (&write.verb, tried.map(|tried| tried.field("spec"))) {
                let lost = json::fields(&self.manifest["spec"])
                    .find(|(field, value)| !value.is_null() && kept.get(field).is_none());
                if let Some((field, _)) = lost {
                    bail!(
                        "nothing was written, since the cluster's Plugin CRD has no spec.{field}: upgrade Tenon there"
                    );
                }
            }
        }

        send_all(api, groundwork).await?;
        for (target, ..) in &self.crds {
            let waited = tokio::time::timeout(ESTABLISHED_WITHIN, established(api, target)).await;
            waited
                .with_context(|| format!("{target} is not established: see its conditions with kubectl describe"))??;
        }
        if let Some((_, cluster_role)) = self.roles.first() {
            roles::until_aggregated(api, cluster_role).await;
        }
        send_all(api, [self.plugin_write()]).await?;
        if let Some(module) = &self.module {
            module.store(api).await?;
        }
        let name = &self.plugin.name;
        if self.plugin.spec.suspend {
            eprintln!("{name} is suspended, so the module is tried only once you remove spec.suspend");
            return Ok(ExitCode::SUCCESS);
        }
        eprintln!("Waiting for the host to try {name}");
        let verdict = wait.verdict(&self.sources, name, |revision| revision.digest == self.digest).await?;
        if verdict != ExitCode::SUCCESS {
            return Ok(verdict);
        }
        send_all(api, self.roles.iter().map(|(target, role)| (target.clone(), Verb::Apply(role.clone())))).await?;
        for unneeded in roles::targets(name, &self.sources.host_namespace).iter().skip(self.roles.len()) {
            delete_if_there(api, unneeded).await?;
        }
        wait.readiness(&self.sources, name).await
    }
}

/// Returns whether there was such an object.
pub async fn delete_if_there(api: &Api, target: &Target) -> Result<bool> {
    let Some(live) = api.get(target).await.with_context(|| format!("cannot read {target}"))? else { return Ok(false) };
    api.send(target, Verb::delete(&live.uid)).await.with_context(|| format!("cannot delete {target}"))?;
    Ok(true)
}

async fn send_all(api: &Api, writes: impl IntoIterator<Item = (Target, Verb)>) -> Result<()> {
    for (target, verb) in writes {
        api.send(&target, verb).await.with_context(|| format!("cannot write {target}"))?;
    }
    Ok(())
}

async fn check_cluster(Sources { api, host_namespace, .. }: &Sources) -> Result<()> {
    let crd = resources::crds().target("", tenon_core::spec::crd::NAME);
    let namespace = resources::built_in("v1", "Namespace", "namespaces", false).target("", host_namespace);
    for (target, advice) in [(crd, "install Tenon there first"), (namespace, "pass the host's as --host-namespace")] {
        let found = api.get(&target).await.with_context(|| format!("cannot read {target}"))?;
        ensure!(found.is_some(), "the cluster at {} has no {target}: {advice}", api.server);
    }
    Ok(())
}
