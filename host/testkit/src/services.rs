//! Outside services in memory: fixed replies, and REST collections that keep state. Nothing is cached.

mod collection;
mod fixed;

use std::collections::BTreeMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use anyhow::{Context, Result, bail, ensure};
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::Value;
use tenon_core::Plugin;
use tenon_core::http::Response;
use tenon_core::http::reply::Delivery;
use tenon_core::plan::request::{CheckedRequest, Purpose};
use tenon_engine::Unanswered;

use self::collection::Collection;
use self::fixed::FixedReplies;
pub(crate) use self::fixed::Turns;

/// What a case or a step says under one name in `endpoints`.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Stated {
    replies: BTreeMap<String, Value>,
    collections: BTreeMap<String, Collection>,
    edits: Vec<Edit>,
}

/// A request that someone other than the plugin makes to a collection.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Edit {
    request: String,
    #[serde(default)]
    json: Value,
}

#[derive(Clone, Default, Hash)]
struct StandIn {
    replies: FixedReplies,
    /// By their paths.
    collections: BTreeMap<String, Collection>,
}

/// How one request was served.
pub(crate) struct Served {
    pub answer: Result<Response, Unanswered>,
    /// Whether it met a reply that is given only a few times.
    pub is_passing: bool,
    /// Whether its reply was dropped.
    pub is_lost: bool,
}

/// The stand-ins for a Plugin's endpoints. They can be copied cheaply.
#[derive(Default)]
pub struct MemoryServices(Mutex<BTreeMap<String, StandIn>>);

impl MemoryServices {
    /// Takes in the value of `endpoints` in a case or a step. What it does not name stays as it is.
    pub fn change(&self, stated: &Value, plugin: &Plugin) -> Result<()> {
        let stated: BTreeMap<String, Stated> = serde_path_to_error::deserialize(stated).context("endpoints")?;
        for (name, stated) in stated {
            let known: Vec<_> = plugin.spec.endpoints.iter().map(|endpoint| endpoint.name.as_str()).collect();
            ensure!(
                known.contains(&&*name),
                "the Plugin has no endpoint {name}: use one of [{}], or add it",
                known.join(", ")
            );
            self.0
                .lock()
                .entry(name.clone())
                .or_default()
                .change(stated)
                .with_context(|| format!("endpoints.{name}"))?;
        }
        Ok(())
    }

    /// Makes an independent copy.
    pub fn fork(&self) -> Self {
        Self(Mutex::new(self.0.lock().clone()))
    }

    /// A hash of all that decides how later requests are answered.
    pub(crate) fn fingerprint(&self) -> u64 {
        BuildHasherDefault::<DefaultHasher>::new().hash_one(&*self.0.lock())
    }

    /// Answers one request of the plugin's. The values that a collection makes up depend on `seed`.
    pub(crate) fn serve(&self, request: &CheckedRequest, purpose: Purpose, turns: &mut Turns, seed: u8) -> Served {
        let mut all = self.0.lock();
        let mut absent = StandIn::default();
        let stand_in = all.get_mut(&request.endpoint).unwrap_or(&mut absent);
        let fixed = stand_in.replies.next(request, turns).unwrap_or_default();
        let answer = if fixed.no_answer {
            Err(Unanswered::not_sent("the case gives no answer"))
        } else if fixed.is_given() && !fixed.lost {
            Ok(fixed.response())
        } else {
            let body = serde_json::from_slice(&request.body).unwrap_or_default();
            match (stand_in.ask_collections(&request.method, &request.below, &body, seed), purpose) {
                _ if fixed.lost => {
                    Err(Unanswered { cause: "the case drops its reply".into(), delivery: Delivery::UnderWay })
                }
                (Some(response), _) => Ok(response),
                (None, Purpose::Send) => Ok(Response { status: 204, ..Response::default() }),
                (None, Purpose::Read) => Err(Unanswered::not_sent(format!(
                    "no reply is given for it. Add \"{} {}\" to the replies of that endpoint, in the case or in the file of --replies",
                    request.method,
                    request.path()
                ))),
            }
        };
        Served { answer, is_passing: fixed.times.is_some(), is_lost: fixed.lost }
    }

    /// Whether what stands in for this endpoint keeps state, so that a read can show the effect of a send.
    pub(crate) fn has_collections(&self, endpoint: &str) -> bool {
        self.0.lock().get(endpoint).is_some_and(|stand_in| !stand_in.collections.is_empty())
    }

    /// The items of each collection, by the endpoint's name and the collection's path.
    pub fn items(&self) -> Value {
        self.describe(|collection| collection.items().to_vec())
    }

    /// The same in an order of their own, without the values that were made up.
    pub(crate) fn contents(&self) -> Value {
        self.describe(Collection::contents)
    }

    fn describe(&self, items: impl Fn(&Collection) -> Vec<Value>) -> Value {
        let of = |stand_in: &StandIn| Value::from_iter(stand_in.collections.iter().map(|(path, it)| (path, items(it))));
        self.0.lock().iter().map(|(name, stand_in)| (name, of(stand_in))).collect()
    }

    /// Each text that a collection has made up for an item that still exists, with a name that does not depend on
    /// when the item was made. The longest come first.
    pub(crate) fn generated_texts(&self) -> Vec<(String, String)> {
        let all = self.0.lock();
        let collections = all.values().flat_map(|stand_in| stand_in.collections.values());
        let mut texts: Vec<_> = collections.flat_map(Collection::generated_texts).collect();
        texts.sort_by_key(|(text, _)| std::cmp::Reverse(text.len()));
        texts
    }
}

impl StandIn {
    fn change(&mut self, Stated { replies, collections, edits }: Stated) -> Result<()> {
        for (request, reply) in replies {
            self.replies.set(&request, reply).with_context(|| format!("the reply to {request}"))?;
        }
        for (path, collection) in collections {
            let collection = collection.at(&path).with_context(|| format!("the collection {path}"))?;
            self.collections.insert(path, collection);
        }
        for Edit { request, json } in edits {
            let (method, below) = request.split_once(' ').unwrap_or_default();
            match self.ask_collections(method, below, &json, 0).map(|response| response.status) {
                Some(200..300) => {}
                Some(status) => bail!("the edit {request} is answered with {status}: correct it"),
                None => bail!("no collection takes the edit {request}: write it as PATCH /orgs/acme"),
            }
        }
        Ok(())
    }

    fn ask_collections(&mut self, method: &str, below: &str, body: &Value, seed: u8) -> Option<Response> {
        // The longest path goes first, since `/orgs/a` may be an item of one collection and the path of another.
        self.collections.values_mut().rev().find_map(|collection| collection.serve(method, below, body, seed))
    }
}
