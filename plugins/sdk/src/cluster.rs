//! Reads objects from the cluster.
//!
//! Every read is also a watch: the host calls the plugin again when the answer changes, which includes the creation of
//! an object that was missing.
//!
//! A read that the grants deny, or that the cluster cannot answer, ends the call. So `None` always means that the
//! object does not exist.

use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::host::cluster;
use crate::{Kind, Metadata, Ref, Result, decode, invalid};

/// The namespaces that [`list`] looks in. It is ignored for a cluster-scoped kind.
#[derive(Clone, Copy, Debug)]
pub enum Scope<'a> {
    /// The reconciled object's namespace.
    Own,
    /// The namespace of this name.
    In(&'a str),
    /// Every namespace that the grants cover.
    All,
}

/// Reads one object as a `T`, or returns `None` if it does not exist. If the object does not fit `T`, the error is
/// [`invalid`] with the reason `Unreadable`, and names the field.
pub fn get<T: DeserializeOwned>(target: &Ref) -> Result<Option<T>> {
    let unreadable = |cause| invalid("Unreadable", format!("{target} is not as the plugin expects: {cause}"));
    cluster::get(&target.to_wit()).map(|json| decode::json(&json).map_err(unreadable)).transpose()
}

/// Reads only the `metadata` of one object, of any kind.
pub fn metadata(target: &Ref) -> Result<Option<Metadata>> {
    #[derive(Deserialize)]
    struct Found {
        metadata: Metadata,
    }
    Ok(get::<Found>(target)?.map(|found| found.metadata))
}

/// Returns whether the object exists.
pub fn exists(target: &Ref) -> bool {
    cluster::get(&target.to_wit()).is_some()
}

/// Lists the objects that match a label selector such as `tier=gold`, sorted by namespace and then by name. An empty
/// selector matches every object. An object that does not fit `T` is an error, as in [`get`].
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

/// Returns whether the cluster has this kind, for example whether an optional CRD is installed. It needs no grant.
pub fn serves(kind: &Kind) -> bool {
    cluster::serves(kind.api_version(), kind.kind())
}

fn name_in(kind: &Kind, json: &str) -> String {
    decode::json::<crate::Object>(json)
        .map_or_else(|_| format!("a {}", kind.kind()), |object| object.reference().to_string())
}
