//! The stack that an object belongs to, and the namespace of the same name.

use tenon_sdk::plan::Options;
use tenon_sdk::prelude::*;
use tenon_sdk::{Metadata, names};

use crate::kinds::{self, Auth, Stack};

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
        let found = cluster::get::<Stack>(&kinds::STACK.named(stack))?.filter(|found| !found.metadata.is_deleting());
        let missing = || waiting(STACK_NOT_FOUND, format!("stack not found: create the Stack {stack}"));
        found.map(|stack| Self { stack }).ok_or_else(missing)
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

    /// The name of the Database, of the database in PostgreSQL, and of the GatewayHTTPAPI.
    pub fn module_name(&self) -> String {
        format!("{}-auth", self.name())
    }

    pub fn plan_namespace(&self) -> Result<()> {
        let namespace = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": self.name()}});
        plan::apply_with(&namespace, Options::new().if_absent())?;
        plan::barrier();
        Ok(())
    }
}

pub fn is_controlled_by(object: &Metadata, auth: &Auth) -> bool {
    object.controller().is_some_and(|owner| owner.is("Auth", auth.name()))
}

/// Deletes an object if the Auth controls it. Pruning would miss one that Formance's operator made.
pub fn retire(target: &Ref, auth: &Auth) -> Result<()> {
    if cluster::metadata(target)?.is_some_and(|object| is_controlled_by(&object, auth)) {
        plan::delete(target);
    }
    Ok(())
}

/// The grants would adopt any object of the right name. Formance's operator makes the Auth the controller of its own.
pub fn require_ours(targets: impl IntoIterator<Item = Ref>, auth: &Auth) -> Result<()> {
    let may_take = |live: &Metadata| {
        live.is_child_of(auth)
            || is_controlled_by(live, auth)
            || live.annotation("tenon.dev/adopt") == Some("auth-module")
    };
    let mut foreign = Vec::new();
    for target in targets {
        if cluster::metadata(&target)?.is_some_and(|live| !may_take(&live)) {
            foreign.push(target.to_string());
        }
    }
    if foreign.is_empty() {
        return Ok(());
    }
    let advice = "delete each, or annotate it tenon.dev/adopt=auth-module to hand it over";
    Err(waiting("Conflict", format!("someone else made {}: {advice}", foreign.join(" and "))))
}
