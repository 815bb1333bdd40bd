//! What a unit test can assert on after a call.

use std::collections::BTreeMap;
use std::time::Duration;

use serde_json::Value;

use crate::{Kind, Ref};

/// How one call ended, and all that the plugin read and planned. Nothing in it was checked or applied.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Run {
    /// Which outcome the plugin returned.
    pub outcome: Ending,
    /// The outcome's reason. It is `Reconciled` after [`Outcome::ready`](crate::Outcome::ready).
    pub reason: String,
    /// The outcome's message.
    pub message: String,
    /// The entries of the plan, in order.
    pub plan: Vec<Entry>,
    /// The plugin's own status fields, or null if it set none.
    pub status: Value,
    /// The plugin's own conditions, by type.
    pub conditions: BTreeMap<String, Condition>,
    /// The Events, in order.
    pub events: Vec<Event>,
    /// The shortest delay after which the plugin asked to be called again.
    pub requeue_after: Option<Duration>,
    /// The reads, in order.
    pub reads: Vec<Read>,
    /// The reconciled object's namespace, which a reference with none stands for.
    pub(crate) namespace: String,
}

impl Run {
    /// Returns the object that the plan applies under this reference.
    ///
    /// # Panics
    /// If the plan applies no such object.
    #[track_caller]
    pub fn applied(&self, target: &Ref) -> &Value {
        let wanted = target.to_wit();
        let is_target = |object: &Value| {
            let namespace = object["metadata"]["namespace"].as_str().unwrap_or(&self.namespace);
            object["apiVersion"] == wanted.api_version
                && object["kind"] == wanted.kind
                && object["metadata"]["name"] == wanted.name
                && namespace == wanted.namespace.as_deref().unwrap_or(&self.namespace)
        };
        let found = self.plan.iter().find_map(|entry| match entry {
            Entry::Apply { object, .. } if is_target(object) => Some(object),
            _ => None,
        });
        let Some(object) = found else { panic!("the plan does not apply {target}. The call gave {self:#?}") };
        object
    }

    /// Returns the requests that the plan sends, in order.
    pub fn sends(&self) -> Vec<&Sent> {
        self.plan.iter().filter_map(|entry| if let Entry::Send(sent) = entry { Some(sent) } else { None }).collect()
    }
}

/// The five ways in which a call can end.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Ending {
    /// See [`Outcome::ready`](crate::Outcome::ready).
    #[default]
    Ready,
    /// See [`Outcome::progressing`](crate::Outcome::progressing).
    Progressing,
    /// See [`waiting`](crate::waiting).
    Waiting,
    /// See [`invalid`](crate::invalid).
    Invalid,
    /// See [`failed`](crate::failed).
    Failed,
}

/// One entry of a plan. Each but a send is made by the function of the same name in [`plan`](crate::plan).
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Entry {
    /// A child to create or update.
    Apply {
        /// The manifest, as the plugin gave it.
        object: Value,
        /// The options that are set: `ifAbsent`, `recreate`, `retain` or `verbatim`.
        options: Vec<String>,
    },
    /// A child to leave as it is.
    Keep(Ref),
    /// A change to an object that is not a child.
    Patch {
        /// The object to change.
        target: Ref,
        /// The merge patch.
        fields: Value,
    },
    /// An object to delete.
    Delete(Ref),
    /// Later entries wait for the earlier ones.
    Barrier,
    /// An owner for the reconciled object.
    OwnedBy(Ref),
    /// A request to an outside service.
    Send(Sent),
}

/// A request that the plugin planned to send.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Sent {
    /// The endpoint's name.
    pub endpoint: String,
    /// The method and the URL, such as `POST /orgs`.
    pub request: String,
    /// The names and values of its headers.
    pub headers: Vec<(String, String)>,
    /// Its body.
    pub body: Vec<u8>,
    /// Its receipt, if it is to be sent once.
    pub receipt: Option<Ref>,
}

impl Sent {
    /// Returns the body as JSON, or null if it is not JSON.
    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap_or_default()
    }
}

/// One read, as the plugin asked for it.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Read {
    /// A read of one object.
    Get(Ref),
    /// A list.
    List {
        /// The kind that was listed.
        kind: Kind,
        /// `None` is the reconciled object's namespace, and `*` is all of them.
        namespace: Option<String>,
        /// The label selector.
        selector: String,
    },
    /// The question whether the cluster has a kind.
    Serves(Kind),
    /// A read of an outside service.
    Http {
        /// The endpoint's name.
        endpoint: String,
        /// The method and the URL, such as `GET /orgs/acme`.
        request: String,
    },
}

/// A condition that the plugin set.
#[derive(Clone, Debug, PartialEq)]
pub struct Condition {
    /// `None` is Unknown.
    pub status: Option<bool>,
    /// One CamelCase word.
    pub reason: String,
    /// The text for people.
    pub message: String,
}

/// An Event that the plugin planned.
#[derive(Clone, Debug, PartialEq)]
pub struct Event {
    /// Whether its type is Warning rather than Normal.
    pub is_warning: bool,
    /// One CamelCase word.
    pub reason: String,
    /// The text for people.
    pub message: String,
}
