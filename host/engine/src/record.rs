//! The record of what a plugin read in one run.
//!
//! All that depends on a run's inputs is worked out from it: which writes must wake the object again, whether the
//! object is flapping, which values to scrub from messages, and whether a deletion is still wanted.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use tenon_core::decide::receipt;
use tenon_core::http::Response;
use tenon_core::http::reply::fails_read;
use tenon_core::plan::grants::Rights;
use tenon_core::plan::request::CheckedRequest;
use tenon_core::redact::Scrubber;
use tenon_core::spec::Access;
use tenon_core::{Kind, Object, Resource, Target};

use crate::cluster::Query;
use crate::hash::hash_of;

/// One question that a guest asked, with the answer.
#[derive(Clone, Debug)]
pub enum Read {
    /// A `get` of one object.
    Get {
        /// The object that was asked for.
        target: Target,
        /// `None` if it did not exist.
        found: Option<Arc<Object>>,
    },
    /// A `list` of one kind.
    List {
        /// The kind that was listed.
        resource: Arc<Resource>,
        /// What the cluster was asked for.
        query: Query,
        /// The label selector as the guest wrote it.
        selector: String,
        /// The matching objects that the grants let the guest see.
        found: Vec<Arc<Object>>,
    },
    /// A `serves`, which asks whether the cluster has a kind.
    Serves {
        /// The kind that was asked about.
        kind: Kind,
        /// The answer.
        served: bool,
    },
    /// A `read` of an outside service.
    Http(Arc<HttpRead>),
}

/// One read of an outside service, whether or not it succeeded.
#[derive(Debug)]
pub struct HttpRead {
    /// What was asked.
    pub request: CheckedRequest,
    /// `None` if there was no reply that could be passed on.
    pub response: Option<Arc<Response>>,
    /// How old the guest allowed the reply to be.
    pub(crate) max_age: Duration,
    /// Whether the server was asked after the run began.
    pub(crate) is_fresh: bool,
    /// When the object must be run again, counted from the start of the run.
    pub(crate) poll_at: Duration,
}

/// What one run's guest was told.
#[derive(Default)]
pub struct Record {
    reads: Vec<Read>,
    /// The first answer about each object, whichever read gave it. The parent is among them.
    objects: BTreeMap<Target, Option<Arc<Object>>>,
    /// Whether the Plugin has a sensitive endpoint, so that a receipt may hold one of its replies.
    pub has_sensitive_receipts: bool,
}

impl Record {
    /// Begins with the parent, which the guest is given without asking.
    pub fn new(target: &Target, parent: &Arc<Object>) -> Self {
        Self { objects: BTreeMap::from([(target.clone(), Some(parent.clone()))]), ..Self::default() }
    }

    /// Adds a read that has been answered.
    pub fn add_read(&mut self, read: Read) {
        self.reads.push(read);
    }

    /// Adds what was found of one object, unless the record already has an answer about it.
    pub fn add_object(&mut self, target: &Target, found: Option<Arc<Object>>) {
        self.objects.entry(target.clone()).or_insert(found);
    }

    /// The reads, in the order in which the guest made them.
    pub fn reads(&self) -> &[Read] {
        &self.reads
    }

    /// The reads of outside services, in order.
    pub fn http_reads(&self) -> impl Iterator<Item = &Arc<HttpRead>> {
        self.reads.iter().filter_map(|read| if let Read::Http(read) = read { Some(read) } else { None })
    }

    /// The request to an outside service whose failure ended the call, if one did.
    pub fn failed_request(&self) -> Option<&CheckedRequest> {
        let HttpRead { request, response, .. } = &**self.http_reads().last()?;
        response.as_ref().is_none_or(|response| fails_read(response.status, &request.accept)).then_some(request)
    }

    /// The earlier answer about this object in this version of its kind, if there was one.
    pub fn earlier_answer(&self, target: &Target) -> Option<Option<Arc<Object>>> {
        let (known, answer) = self.objects.get_key_value(target)?;
        (known.resource.api_version == target.resource.api_version).then(|| answer.clone())
    }

    /// The object as the guest knows it, if it does. One that a list left out, it takes to be absent.
    pub fn view_of(&self, target: &Target, live: Option<&Arc<Object>>) -> Option<Option<Arc<Object>>> {
        match (self.objects.get(target), live) {
            (Some(Some(seen)), Some(live)) if seen.version == live.version => Some(Some(live.clone())),
            (Some(seen), _) => Some(seen.clone()),
            (None, Some(live)) if !live.is_token_secret && self.lists_of(target).any(|query| query.matches(live)) => {
                Some(None)
            }
            (None, _) => None,
        }
    }

    /// Whether a write to `target` could change one of the answers.
    pub fn depends_on(&self, target: &Target) -> bool {
        self.objects.contains_key(target) || self.lists_of(target).next().is_some()
    }

    /// Whether these rights would have given the same answers.
    pub fn is_within(&self, rights: &Rights) -> bool {
        let may_list = |read: &Read| match read {
            Read::List { resource, query, .. } => {
                rights.list_scope(resource, Some(query.namespace.as_deref().unwrap_or("*"))).is_ok()
            }
            Read::Get { .. } | Read::Serves { .. } | Read::Http(_) => true,
        };
        self.objects.keys().all(|target| rights.require(Access::Read, target).is_ok())
            && self.reads.iter().all(may_list)
    }

    /// A hash of the versions of all that was read, apart from the objects that `is_excluded`.
    pub fn hash_of_inputs(&self, is_excluded: impl Fn(&Target) -> bool) -> u64 {
        let inputs = self.objects.iter().filter(|(target, _)| !is_excluded(target));
        hash_of(inputs.map(|(_, found)| found.as_ref().map(|found| &found.version)).collect::<Vec<_>>())
    }

    /// A scrubber that knows the values of every Secret that was read, and the strings in every sensitive reply.
    pub fn scrubber(&self) -> Scrubber {
        let mut scrubber = self.reply_scrubber();
        self.secrets().for_each(|data| scrubber.learn(&receipt::secret_part(data)));
        scrubber
    }

    /// A scrubber that knows only the strings in the sensitive replies, including those in receipts.
    pub fn reply_scrubber(&self) -> Scrubber {
        let mut scrubber = Scrubber::default();
        for response in self.http_reads().filter(|read| read.request.is_sensitive).flat_map(|read| &read.response) {
            scrubber.learn_reply(&response.body);
            response.headers.iter().for_each(|(_, value)| scrubber.learn_text(value));
        }
        if self.has_sensitive_receipts {
            self.secrets().filter(receipt::is_receipt).for_each(|data| scrubber.learn_reply(&receipt::body(&data)));
        }
        scrubber
    }

    /// The `data` of each Secret that was read.
    fn secrets(&self) -> impl Iterator<Item = serde_json::Value> {
        let secrets = self.objects.iter().filter(|(target, _)| target.resource.is_secret());
        secrets.filter_map(|(_, secret)| Some(secret.as_ref()?.field("data")))
    }

    fn lists_of(&self, target: &Target) -> impl Iterator<Item = &Query> {
        self.reads.iter().filter_map(|read| match read {
            Read::List { resource, query, .. } if resource.is(target.resource.group(), &target.resource.kind) => {
                Some(query)
            }
            _ => None,
        })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::fixtures::{Scene, secret};

    fn record_of(scene: &Scene, objects: &[(&str, Option<&Arc<Object>>)]) -> Record {
        let mut record = Record::new(&scene.target, &scene.parent);
        objects.iter().for_each(|(name, found)| record.add_object(&secret(name), found.cloned()));
        record
    }

    fn empty_list(selector: &str) -> Read {
        let query = Query { namespace: Some("shop".into()), selector: selector.parse().unwrap() };
        Read::List { resource: secret("any").resource, query, selector: selector.into(), found: Vec::new() }
    }

    #[test]
    fn a_run_depends_on_its_parent_on_what_it_missed_and_on_every_kind_that_it_listed() {
        let scene = Scene::new();
        let mut record = record_of(&scene, &[("missing", None)]);
        assert!(record.depends_on(&scene.target) && record.depends_on(&secret("missing")));
        assert!(!record.depends_on(&secret("other")));
        record.add_read(empty_list("app=web"));
        assert!(record.depends_on(&secret("other")));
    }

    #[test]
    fn an_object_is_known_as_the_guest_first_saw_it() {
        let scene = Scene::new();
        let (first, later) = (scene.put(&secret("a"), json!({})), scene.put(&secret("a"), json!({})));
        let mut record = record_of(&scene, &[("a", Some(&first)), ("a", Some(&later))]);
        assert_eq!(record.view_of(&secret("a"), Some(&later)).unwrap().unwrap().version, first.version);

        record.add_read(empty_list("app=web"));
        let matching = scene.put(&secret("b"), json!({"metadata": {"labels": {"app": "web"}}}));
        assert!(matches!(record.view_of(&secret("b"), Some(&matching)), Some(None)), "the list left it out");
        assert!(record.view_of(&secret("c"), Some(&scene.put(&secret("c"), json!({})))).is_none());
    }

    #[test]
    fn the_hash_of_the_inputs_follows_the_versions_that_are_not_excluded() {
        let scene = Scene::new();
        let records = [(); 2].map(|()| record_of(&scene, &[("a", Some(&scene.put(&secret("a"), json!({}))))]));
        let [before, after] = records.each_ref().map(|record| record.hash_of_inputs(|_| false));
        assert_ne!(before, after);
        let [before, after] = records.each_ref().map(|record| record.hash_of_inputs(|target| target.name == "a"));
        assert_eq!(before, after);
    }

    #[test]
    fn the_values_of_a_secret_that_was_read_are_scrubbed() {
        let scene = Scene::new();
        let found = scene.put(&secret("a"), json!({"data": {"password": "Y29ycmVjdC1ob3JzZQ=="}}));
        let scrubbed = |record: Record| record.scrubber().scrub("it is correct-horse");
        assert_eq!(scrubbed(record_of(&scene, &[("a", Some(&found))])), "it is [redacted]");
        assert_eq!(scrubbed(record_of(&scene, &[])), "it is correct-horse");
    }

    #[test]
    fn a_read_outside_the_grants_shows_even_if_it_found_nothing() {
        let scene = Scene::new();
        let mut record = record_of(&scene, &[("a", None)]);
        assert!(record.is_within(&scene.context().rights()));
        record.add_object(&secret("a").resource.target("elsewhere", "a"), None);
        assert!(!record.is_within(&scene.context().rights()));
    }
}
