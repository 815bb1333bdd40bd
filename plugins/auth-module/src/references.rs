//! Copies a Secret or a ServiceAccount from another namespace into the stack's, as Formance's ResourceReference does.
//!
//! The Auth makes all of a stack's copies, since one Secret may serve its database and several clients.

use std::cell::RefCell;
use std::collections::BTreeMap;

use serde::Deserialize;
use tenon_sdk::Metadata;
use tenon_sdk::cluster::Scope;
use tenon_sdk::plan::Options;
use tenon_sdk::prelude::*;

use crate::grants::{self, Config};
use crate::kinds::{self, Auth};
use crate::site::{self, Site};
use crate::{naming, warnings};

const STACK_LABEL: &str = "formance.com/stack";
const ALIAS_ANNOTATION: &str = "formance.com/referenced-by-name";

/// Where the content of a referenced object comes from.
#[derive(Clone)]
pub enum Origin {
    /// The object in the stack's namespace.
    Local,
    /// This labelled object, whose copy is planned.
    Source(Ref),
    /// There is this labelled object, but no copy of it and no grant to make one.
    Uncopied(Ref),
    Nowhere,
}

/// The fields of a Secret or a ServiceAccount that a copy gets. It has no `Debug`, since it may hold secret values.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Shared {
    metadata: Metadata,
    r#type: Option<String>,
    data: Option<BTreeMap<String, Option<String>>>,
    image_pull_secrets: Option<Value>,
    automount_service_account_token: Option<bool>,
}

pub struct References<'a> {
    pub site: &'a Site,
    auth: &'a Auth,
    config: Config,
    /// A plan may name each Secret only once.
    secrets: RefCell<BTreeMap<String, Origin>>,
}

impl<'a> References<'a> {
    pub fn new(site: &'a Site, auth: &'a Auth, config: Config) -> Self {
        Self { site, auth, config, secrets: RefCell::default() }
    }

    /// Plans the copy of a Secret, if it has a source.
    pub fn follow_secret(&self, name: &str) -> Result<Origin> {
        if naming::is_own_secret(name) {
            return Ok(Origin::Local);
        }
        if let Some(known) = self.secrets.borrow().get(name) {
            return Ok(known.clone());
        }
        let origin = self.follow(&Kind::SECRET, name)?;
        self.secrets.borrow_mut().insert(name.into(), origin.clone());
        Ok(origin)
    }

    /// Plans the copy of a ServiceAccount, if it has a source. Gives the complaint if it is nowhere.
    pub fn follow_account(&self, name: &str) -> Result<Option<String>> {
        let account = self.site.object(&kinds::SERVICE_ACCOUNT, name);
        if !self.config.has_copy_grants {
            grants::warn(&format!("{account} is neither checked nor copied from another namespace"));
            return Ok(None);
        }
        let is_missing = matches!(self.follow(&kinds::SERVICE_ACCOUNT, name)?, Origin::Nowhere);
        let advice = labelling_advice(self.site);
        Ok(is_missing.then(|| format!("no pod can start, since {account} does not exist: create it, or {advice}")))
    }

    fn follow(&self, kind: &Kind, name: &str) -> Result<Origin> {
        let target = self.site.object(kind, name);
        let live = cluster::get::<Shared>(&target)?;
        let sources = self.sources(kind, name)?;
        if live.as_ref().is_some_and(|live| !self.is_copy(kind, &live.metadata)) {
            warn_of_shadowed(&target, &sources, self.site);
            return Ok(Origin::Local);
        }
        match (sources.as_slice(), live) {
            ([], None) => Ok(Origin::Nowhere),
            ([], Some(_)) => {
                let advice = labelling_advice(self.site);
                warnings::emit("SourceNotFound", format!("{target} is a copy whose source is gone: {advice}"));
                if self.config.has_copy_grants {
                    plan::keep(&target);
                }
                Ok(Origin::Local)
            }
            ([source, ..], live) if !self.config.has_copy_grants => {
                let source = source.reference(kind);
                grants::warn(&format!("{target} does not follow {source}"));
                Ok(if live.is_some() { Origin::Local } else { Origin::Uncopied(source) })
            }
            ([source], live) => {
                match live.filter(|live| !self.is_child(kind, &live.metadata)) {
                    Some(live) => plan::patch(&target, &source.patch_of(&live))?,
                    None => plan::apply_with(&source.copy(kind, self.site, name), Options::new().recreate())?,
                }
                plan::barrier();
                Ok(Origin::Source(source.reference(kind)))
            }
            (several, _) => {
                let (several, advice) = (list(kind, several), format!("take the label {STACK_LABEL} off all but one"));
                Err(waiting("AmbiguousReference", format!("{target} could be a copy of {several}: {advice}")))
            }
        }
    }

    fn sources(&self, kind: &Kind, name: &str) -> Result<Vec<Shared>> {
        let selector = format!("{STACK_LABEL} in ({},any)", self.site.name());
        let mut labelled = cluster::list::<Shared>(kind, Scope::All, &selector)?;
        labelled.retain(|it| it.metadata.annotation(ALIAS_ANNOTATION).unwrap_or(&it.metadata.name) == name);
        Ok(labelled)
    }

    fn is_child(&self, kind: &Kind, live: &Metadata) -> bool {
        live.is_child_as(kind, self.auth) || site::is_handed_over(live)
    }

    /// A ResourceReference also makes itself an owner of a source that is in the stack's namespace already.
    fn is_copy(&self, kind: &Kind, live: &Metadata) -> bool {
        let is_referenced =
            live.owner_references.iter().any(|owner| owner.refers_to(&kinds::RESOURCE_REFERENCE, &owner.name));
        live.label(STACK_LABEL).is_none() && (is_referenced || self.is_child(kind, live))
    }
}

/// How to share an object with the stack.
pub fn labelling_advice(site: &Site) -> String {
    format!("label one of that name {STACK_LABEL}={} in another namespace that the Plugin's grants cover", site.name())
}

/// An object that someone put in the stack's namespace is never overwritten.
fn warn_of_shadowed(target: &Ref, sources: &[Shared], site: &Site) {
    let is_target = |it: &&Shared| it.metadata.namespace == site.name() && it.metadata.name == target.name();
    let others = list(target.kind(), sources.iter().filter(|source| !is_target(source)));
    if !others.is_empty() {
        let advice = "delete it to get a copy, or take the label off what it hides";
        warnings::emit("SourceIgnored", format!("{target} is not a copy, and is used in place of {others}: {advice}"));
    }
}

fn list<'a>(kind: &Kind, objects: impl IntoIterator<Item = &'a Shared>) -> String {
    objects.into_iter().map(|object| object.reference(kind).to_string()).collect::<Vec<_>>().join(" or ")
}

impl Shared {
    fn reference(&self, kind: &Kind) -> Ref {
        kind.named(&self.metadata.name).in_namespace(&self.metadata.namespace)
    }

    /// The labels stay behind, or the copy would be a second source.
    fn content(&self) -> Value {
        let annotations = self.metadata.annotations.iter().filter(|(key, _)| !key.starts_with("tenon.dev/"));
        let data = self.data.iter().flatten().map(|(key, value)| (key, value.as_deref().unwrap_or_default()));
        json!({
            "metadata": {"annotations": annotations.collect::<BTreeMap<_, _>>()},
            "data": self.data.is_some().then(|| data.collect::<BTreeMap<_, _>>()),
            "imagePullSecrets": self.image_pull_secrets,
            "automountServiceAccountToken": self.automount_service_account_token,
        })
    }

    fn copy(&self, kind: &Kind, site: &Site, name: &str) -> Value {
        let mut copy = self.content();
        copy["apiVersion"] = kind.api_version().into();
        copy["kind"] = kind.kind().into();
        copy["metadata"]["name"] = name.into();
        copy["metadata"]["namespace"] = site.name().into();
        copy["type"] = json!(self.r#type);
        copy
    }

    /// A copy that Formance's operator made is patched and not adopted, since the stack's other modules may use it too.
    fn patch_of(&self, live: &Self) -> Value {
        merge_patch(&live.content(), &self.content())
    }
}

/// The JSON merge patch that turns `before` into `after`.
fn merge_patch(before: &Value, after: &Value) -> Value {
    let (Value::Object(old), Value::Object(new)) = (before, after) else { return after.clone() };
    let changed = old.keys().chain(new.keys()).filter(|key| before[*key] != after[*key]);
    changed.map(|key| (key.clone(), merge_patch(&before[key], &after[key]))).collect()
}
