//! The WIT interface `cluster`, answered from the objects that a unit test gives.

use serde_json::Value;

use super::call::{self, World};
use super::run::Read;
use super::selector;
use crate::wit::types::ObjectRef;
use crate::{Kind, Ref};

pub fn get(target: &ObjectRef) -> Option<String> {
    call::with(|call| {
        let reference = Ref::from_wit(target);
        let namespace = target.namespace.as_deref().unwrap_or(&call.run.namespace);
        let found =
            visible(&call.world, reference.kind(), namespace).find(|object| field(object, "name") == target.name);
        let found = found.map(Value::to_string);
        call.run.reads.push(Read::Get(reference));
        found
    })
}

pub fn list(api_version: &str, kind: &str, namespace: Option<&str>, selector: &str) -> Vec<String> {
    call::with(|call| {
        let kind = Kind::owned(api_version, kind);
        let mut found: Vec<_> = visible(&call.world, &kind, namespace.unwrap_or(&call.run.namespace))
            .filter(|object| selector::matches(selector, &object["metadata"]["labels"]))
            .collect();
        found.sort_by_key(|object| (field(object, "namespace"), field(object, "name")));
        let found = found.into_iter().map(Value::to_string).collect();
        call.run.reads.push(Read::List { kind, namespace: namespace.map(Into::into), selector: selector.into() });
        found
    })
}

pub fn serves(api_version: &str, kind: &str) -> bool {
    call::with(|call| {
        let kind = Kind::owned(api_version, kind);
        let is_served = !call.world.unserved.contains(&kind);
        call.run.reads.push(Read::Serves(kind));
        is_served
    })
}

/// The objects that a read of this kind in `namespace` can find. One with no namespace counts as cluster-scoped.
fn visible<'a>(world: &'a World, kind: &'a Kind, namespace: &'a str) -> impl Iterator<Item = &'a Value> {
    assert!(!world.unserved.contains(kind), "{} is not served: ask cluster::serves before you read it", kind.kind());
    world.objects.iter().filter(move |object| {
        let is_in_scope = namespace == "*" || ["", namespace].contains(&field(object, "namespace"));
        object["apiVersion"] == kind.api_version() && object["kind"] == kind.kind() && is_in_scope
    })
}

fn field<'a>(object: &'a Value, name: &str) -> &'a str {
    object["metadata"][name].as_str().unwrap_or_default()
}
