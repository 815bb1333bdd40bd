//! Reads. Each one, of a missing object too, has the plugin called again when its answer changes.
//!
//! A read that the grants deny, or that the cluster cannot answer, ends the call. So `None` always means absent.

use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::glue::cluster;
use crate::{Kind, Metadata, Ref, Result, decode, invalid};

/// Where to list. It is ignored for a cluster-scoped kind.
#[derive(Clone, Copy, Debug)]
pub enum Scope<'a> {
    /// The reconciled object's namespace.
    Own,
    /// One namespace.
    In(&'a str),
    /// Every namespace that the grants cover.
    All,
}

/// One object. If it does not fit `T`, the error is `invalid`, as `Unreadable`, and names the field.
pub fn get<T: DeserializeOwned>(target: &Ref) -> Result<Option<T>> {
    let unreadable = |cause| invalid("Unreadable", format!("{target} is not as the plugin expects: {cause}"));
    cluster::get(&target.to_wit()).map(|json| decode::json(&json).map_err(unreadable)).transpose()
}

/// The `metadata` of one object, of any kind.
pub fn metadata(target: &Ref) -> Result<Option<Metadata>> {
    #[derive(Deserialize)]
    struct Found {
        metadata: Metadata,
    }
    Ok(get::<Found>(target)?.map(|found| found.metadata))
}

/// Whether the object is there.
pub fn exists(target: &Ref) -> bool {
    cluster::get(&target.to_wit()).is_some()
}

/// The objects that match a label selector, by namespace and then name. An empty selector matches all.
pub fn list<T: DeserializeOwned>(kind: &Kind, scope: Scope, selector: &str) -> Result<Vec<T>> {
    let namespace = match scope {
        Scope::Own => None,
        Scope::In(namespace) => Some(namespace),
        Scope::All => Some("*"),
    };
    let read = |json: &String| {
        decode::json(json).map_err(|cause| {
            invalid("Unreadable", format!("{} is not as the plugin expects: {cause}", name_in(kind, json)))
        })
    };
    cluster::list(kind.api_version(), kind.kind(), namespace, selector).iter().map(read).collect()
}

/// Whether the cluster has this kind. It needs no grant.
pub fn serves(kind: &Kind) -> bool {
    cluster::serves(kind.api_version(), kind.kind())
}

fn name_in(kind: &Kind, json: &str) -> String {
    decode::json::<crate::Object>(json)
        .map_or_else(|_| format!("a {}", kind.kind()), |object| object.reference().to_string())
}
