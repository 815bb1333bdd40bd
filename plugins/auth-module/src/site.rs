//! The stack that an object belongs to, and the namespace of the same name.

use tenon_sdk::plan::Options;
use tenon_sdk::prelude::*;
use tenon_sdk::{Metadata, names};

use crate::kinds::{self, Auth, Stack};
use crate::{finalizers, naming};

pub const STACK_NOT_FOUND: &str = "StackNotFound";

pub struct Site {
    pub stack: Stack,
}

impl Site {
    pub fn find(stack: &str) -> Result<Self> {
        let refuse = |cause: String| Err(invalid("InvalidStack", cause));
        if stack.is_empty() {
            return refuse("spec.stack is empty: set it to the name of a Stack".into());
        }
        if !names::is_dns_label(stack) {
            return refuse(format!("the stack {stack:?} cannot name a namespace: use up to 63 of a-z, 0-9 and '-'"));
        }
        if stack == "default" || stack.starts_with("kube-") {
            return refuse(format!("the namespace {stack} is Kubernetes' own: give the stack another name"));
        }
        match cluster::get::<Stack>(&kinds::STACK.named(stack))? {
            None => Err(waiting(STACK_NOT_FOUND, format!("stack not found: create the Stack {stack}"))),
            Some(found) if found.metadata.is_deleting() => {
                let leftovers = finalizers::describe(stack)?;
                if leftovers.is_empty() {
                    return Err(waiting(
                        STACK_NOT_FOUND,
                        format!("stack not found: the Stack {stack} is being deleted"),
                    ));
                }
                Err(waiting("StackDeleting", format!("the stack is being deleted, but {}", leftovers.join(". "))))
            }
            Some(stack) => Ok(Self { stack }),
        }
    }

    pub fn name(&self) -> &str {
        self.stack.name()
    }

    /// Ends the pass if a person has asked for the stack to be left alone.
    pub fn require_not_skipped(&self) -> Result<()> {
        if self.stack.metadata.annotation("formance.com/skip") != Some("true") {
            return Ok(());
        }
        Err(waiting("Skipped", format!("Stack {} is annotated formance.com/skip: remove that to go on", self.name())))
    }

    /// An object in the stack's namespace.
    pub fn object(&self, kind: &Kind, name: &str) -> Ref {
        kind.named(name).in_namespace(self.name())
    }

    pub fn metadata(&self, name: &str) -> Value {
        json!({"name": name, "namespace": self.name()})
    }

    pub fn secret<K: AsRef<str>, V: AsRef<[u8]>>(&self, name: &str, data: impl IntoIterator<Item = (K, V)>) -> Value {
        let mut secret = Secret::manifest(name, data);
        secret["metadata"] = self.metadata(name);
        secret
    }

    pub fn module_name(&self) -> String {
        naming::module(self.name())
    }

    pub fn plan_namespace(&self) -> Result<()> {
        let namespace = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": self.name()}});
        plan::apply_with(&namespace, Options::new().if_absent())?;
        plan::barrier();
        Ok(())
    }
}

/// A copy of a child may have the owner reference too, and does not count.
pub fn is_controlled_by(kind: &Kind, object: &Metadata, auth: &Auth) -> bool {
    object.controller().is_some_and(|owner| owner.refers_to(&kinds::AUTH, auth.name()))
        && !object.has_copied_marks(kind)
}

/// Whether Tenon or Formance's operator made the object for this Auth. That operator makes the Auth the controller.
pub fn is_ours(kind: &Kind, object: &Metadata, auth: &Auth) -> bool {
    object.is_child_as(kind, auth) || is_controlled_by(kind, object, auth)
}

/// Whether a person has annotated the object for this plugin to adopt.
pub fn is_handed_over(object: &Metadata) -> bool {
    object.annotation("tenon.dev/adopt") == Some("auth-module")
}

/// Deletes an object if the Auth controls it. Pruning would miss one that Formance's operator made.
pub fn retire(target: &Ref, auth: &Auth) -> Result<()> {
    if cluster::metadata(target)?.is_some_and(|object| is_controlled_by(target.kind(), &object, auth)) {
        plan::delete(target);
    }
    Ok(())
}

/// The grants would adopt any object of the right name.
pub fn require_ours(targets: impl IntoIterator<Item = Ref>, auth: &Auth) -> Result<()> {
    let mut foreign = Vec::new();
    for target in targets {
        let Some(live) = cluster::metadata(&target)? else { continue };
        if !is_ours(target.kind(), &live, auth) && !is_handed_over(&live) {
            foreign.push(target.to_string());
        }
    }
    if foreign.is_empty() {
        return Ok(());
    }
    let advice = "delete each, or annotate it tenon.dev/adopt=auth-module to hand it over";
    Err(waiting("Conflict", format!("someone else made {}: {advice}", foreign.join(" and "))))
}

/// Checks that the Database and the gateway entry are for this stack and service. They are cluster-scoped, so only
/// their specs can tell. The adopt annotation does not hand over another stack's, because the status of its Database
/// would send the migration to that stack's data.
pub fn require_for_this_stack(site: &Site, auth: &Auth) -> Result<()> {
    let mut foreign = Vec::new();
    for (kind, service_field) in [(kinds::DATABASE, "service"), (kinds::GATEWAY_HTTP_API, "name")] {
        let target = kind.named(site.module_name());
        let live = if cluster::serves(&kind) { cluster::get::<Object>(&target)? } else { None };
        let Some(Object { metadata, spec, .. }) = live else { continue };
        let [stack, service] = ["stack", service_field].map(|field| spec[field].as_str().unwrap_or_default());
        if (stack, service) != (site.name(), naming::SERVER) && !is_ours(&kind, &metadata, auth) {
            foreign.push(format!("{target} is for the service {service:?} of the stack {stack:?}"));
        }
    }
    if foreign.is_empty() {
        return Ok(());
    }
    Err(waiting("Conflict", format!("{}: give each another name, or delete it", foreign.join(", and "))))
}
