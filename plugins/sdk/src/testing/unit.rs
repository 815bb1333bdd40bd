//! Sets up one call of a plugin in a unit test.

use std::marker::PhantomData;

use base64::prelude::{BASE64_STANDARD, Engine};
use jiff::Timestamp;
use serde::Serialize;
use serde_json::{Value, json};

use crate::glue::{Exported, Guest};
use crate::http::Response;
use crate::native::call::{self, World};
use crate::native::run::{Ending, Run};
use crate::wit::bindings::tenon::operator::http as wit;
use crate::wit::{cause, types};
use crate::{Kind, Plugin};

/// The inputs for a call of the plugin `P`: the objects that exist, the replies, the config, the time and the random seed.
///
/// A call changes none of them, so one `Test` can make many calls. Each test's thread has its own host, and so a read
/// or a plan entry from a thread that the plugin starts is a panic.
pub struct Test<P> {
    world: World,
    config: Value,
    plugin: PhantomData<P>,
}

impl<P: Plugin> Default for Test<P> {
    fn default() -> Self {
        Self::new()
    }
}

impl<P: Plugin> Test<P> {
    /// Starts with no objects, an empty config, the time `2030-01-01T00:00:00Z` and the seed 0.
    pub fn new() -> Self {
        let now = Timestamp::constant(1_893_456_000, 0);
        let world = World { objects: Vec::new(), unserved: Vec::new(), replies: Default::default(), now, seed: 0 };
        Self { world, config: json!({}), plugin: PhantomData }
    }

    /// Adds an object for the plugin to read, in place of any earlier one of the same kind, namespace and name.
    ///
    /// An object with no namespace is found from every namespace, as a cluster-scoped one is. A Secret may have
    /// `stringData`.
    #[track_caller]
    pub fn given(mut self, object: impl Serialize) -> Self {
        put(&mut self.world.objects, stored(object));
        self
    }

    /// Gives the reply to a read such as `GET /orgs/acme`, with this status and this JSON as its body. A request that is
    /// given with no query stands for any query.
    #[track_caller]
    pub fn reply(self, endpoint: &str, request: &str, status: u16, body: impl Serialize) -> Self {
        let body = serde_json::to_vec(&body).expect("the body must be JSON");
        self.reply_with(endpoint, request, Response { status, headers: Vec::new(), body })
    }

    /// As [`Self::reply`], for a reply with headers or with a body that is not JSON.
    pub fn reply_with(mut self, endpoint: &str, request: &str, Response { status, headers, body }: Response) -> Self {
        let headers = headers.into_iter().map(|(name, value)| (name.to_lowercase(), value)).collect();
        self.world.replies.insert((endpoint.into(), request.into()), wit::Response { status, headers, body });
        self
    }

    /// Sets the Plugin's `spec.config`.
    #[track_caller]
    pub fn config(self, config: impl Serialize) -> Self {
        Self { config: serde_json::to_value(config).expect("the config must be JSON"), ..self }
    }

    /// Makes [`cluster::serves`](crate::cluster::serves) false for this kind. It is true for every other.
    pub fn unserved(mut self, kind: Kind) -> Self {
        self.world.unserved.push(kind);
        self
    }

    /// Sets the time that [`now`](crate::now) returns.
    pub fn now(mut self, now: Timestamp) -> Self {
        self.world.now = now;
        self
    }

    /// Sets the seed of [`random`](crate::random). Calls with the same seed draw the same values.
    pub fn seed(mut self, seed: u64) -> Self {
        self.world.seed = seed;
        self
    }

    /// Calls [`Plugin::reconcile`] with this object. The plugin can read the object too.
    #[track_caller]
    pub fn reconcile(&self, object: impl Serialize) -> Run {
        self.call(stored(object), Exported::<P>::reconcile)
    }

    /// Calls [`Plugin::finalize`] with this object.
    #[track_caller]
    pub fn finalize(&self, object: impl Serialize) -> Run {
        self.call(stored(object), Exported::<P>::finalize)
    }

    fn call(&self, object: Value, export: fn(String, String) -> types::Outcome) -> Run {
        let namespace = object["metadata"]["namespace"].as_str().unwrap_or_default().to_owned();
        let (mut world, text) = (self.world.clone(), object.to_string());
        put(&mut world.objects, object);
        let (returned, run) =
            call::make(world, Run { namespace, ..Run::default() }, || export(text, self.config.to_string()));
        let (outcome, types::Cause { reason, message }) = match returned {
            types::Outcome::Ready(stated) => (Ending::Ready, stated.unwrap_or_else(|| cause("Reconciled", ""))),
            types::Outcome::Progressing(cause) => (Ending::Progressing, cause),
            types::Outcome::Waiting(cause) => (Ending::Waiting, cause),
            types::Outcome::Invalid(cause) => (Ending::Invalid, cause),
            types::Outcome::Failed(cause) => (Ending::Failed, cause),
        };
        Run { outcome, reason, message, ..run }
    }
}

/// The places in an object that tell it from every other.
const IDENTITY: [&str; 4] = ["/apiVersion", "/kind", "/metadata/name", "/metadata/namespace"];

fn put(objects: &mut Vec<Value>, object: Value) {
    objects.retain(|other| IDENTITY.iter().any(|place| other.pointer(place) != object.pointer(place)));
    objects.push(object);
}

/// Returns the object as a cluster would: a Secret's `stringData` becomes `data`.
#[track_caller]
fn stored(object: impl Serialize) -> Value {
    let mut object = serde_json::to_value(object).expect("an object must be JSON");
    let is_named = IDENTITY[..3].iter().all(|place| object.pointer(place).is_some_and(Value::is_string));
    assert!(is_named, "an object needs apiVersion, kind and metadata.name, and this one is {object}");
    let is_secret = object["apiVersion"] == "v1" && object["kind"] == "Secret";
    if is_secret && let Some(Value::Object(plain)) = object.as_object_mut().and_then(|it| it.remove("stringData")) {
        for (key, value) in plain {
            let Some(text) = value.as_str() else { panic!("stringData.{key} must be text") };
            object["data"][key] = BASE64_STANDARD.encode(text).into();
        }
    }
    object
}
