//! The pages of a list, and how they are asked for and parsed. It does no I/O.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;
use tenon_core::json::text;
use tenon_core::{Object, Resource, Target, Version};

use super::request::{JSON, Request, collection_path, encode};

const METADATA: &str = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1";
const METADATA_LIST: &str = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1";

/// How many objects a page has at first, whole and as metadata.
const FIRST_PAGE: usize = 500;
const FIRST_METADATA_PAGE: usize = 100;
const LARGEST_PAGE: usize = 2000;
/// Pages grow only as far as their replies are expected to stay within this size.
const GROWN_REPLY: usize = 1 << 20;

/// Some objects of one kind.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Collection {
    /// Their kind.
    pub resource: Arc<Resource>,
    /// Their namespace. Empty is every namespace.
    pub namespace: String,
    /// A field selector, or empty.
    pub field_selector: String,
    /// A label selector, or empty.
    pub label_selector: String,
    /// Whether to ask for the objects without their bodies.
    pub metadata_only: bool,
}

impl Collection {
    /// All objects of the kind, whole.
    pub fn of(resource: Arc<Resource>) -> Self {
        Self {
            resource,
            namespace: String::new(),
            field_selector: String::new(),
            label_selector: String::new(),
            metadata_only: false,
        }
    }

    /// Whether the object is of this kind, in any version, and in this namespace.
    pub fn covers(&self, target: &Target) -> bool {
        self.resource.is(target.resource.group(), &target.resource.kind)
            && (self.namespace.is_empty() || self.namespace == target.namespace)
    }

    fn url(&self, query: &str) -> String {
        let (fields, labels) = (encode(&self.field_selector), encode(&self.label_selector));
        format!(
            "{}?fieldSelector={fields}&labelSelector={labels}&{query}",
            collection_path(&self.resource, &self.namespace)
        )
    }

    pub(super) fn page_request(&self, from: &Cursor) -> Request<'_> {
        // Even a Secret's metadata may hold all of its data, in the last-applied annotation.
        let (limit, accept) =
            if self.metadata_only { (from.metadata_limit, METADATA_LIST) } else { (from.limit, JSON) };
        let url = self.url(&format!("limit={limit}&continue={}", encode(&from.token)));
        Request::read("list", url, accept, Some(&self.resource))
    }

    pub(super) fn watch_request(&self, from: &Version, lasting: Duration) -> Request<'_> {
        let (from, seconds) = (encode(&from.0), lasting.as_secs());
        let url =
            self.url(&format!("watch=true&allowWatchBookmarks=true&resourceVersion={from}&timeoutSeconds={seconds}"));
        Request::read("watch", url, if self.metadata_only { METADATA } else { JSON }, Some(&self.resource))
    }

    pub(super) fn parse_page(&self, reply: &str, from: &Cursor) -> serde_json::Result<Page> {
        #[derive(Deserialize)]
        struct List<'a> {
            #[serde(borrow)]
            items: Option<Vec<&'a RawValue>>,
            metadata: Value,
        }
        let List { items, metadata } = serde_json::from_str(reply)?;
        let objects: Vec<_> = items.into_iter().flatten().filter_map(|item| parse_item(self, item)).collect();
        let token = text(&metadata["continue"]);
        let next = (!token.is_empty()).then(|| from.after(token, self.metadata_only, objects.len(), reply.len()));
        Ok(Page { objects, version: Version(text(&metadata["resourceVersion"]).into()), next })
    }
}

impl fmt::Display for Collection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.namespace.as_str() {
            "" => write!(f, "{}", self.resource.plural),
            namespace => write!(f, "{} in {namespace}", self.resource.plural),
        }
    }
}

/// One page of a list.
pub struct Page {
    /// Its objects.
    pub objects: Vec<Object>,
    /// The resourceVersion of the whole list.
    pub version: Version,
    /// Where the next page starts, or `None` on the last one.
    pub next: Option<Cursor>,
}

/// A place in a list. The default is its start.
#[derive(Clone)]
pub struct Cursor {
    token: String,
    /// The most objects on one page, whole and as metadata.
    limit: usize,
    metadata_limit: usize,
    /// How many objects the earlier pages had.
    listed: usize,
}

impl Default for Cursor {
    fn default() -> Self {
        Self { token: String::new(), limit: FIRST_PAGE, metadata_limit: FIRST_METADATA_PAGE, listed: 0 }
    }
}

impl Cursor {
    /// The same place with a tenth of the objects on each page, unless the pages are small already.
    pub(super) fn smaller(&self) -> Option<Self> {
        let limit = self.limit / 10;
        (limit > 1).then(|| Self { limit, metadata_limit: self.metadata_limit.min(limit), ..self.clone() })
    }

    /// The place after a page. A page costs the API server more the longer the whole list is, so the pages of a long
    /// list of small objects grow, up to a tenth of what has been listed.
    fn after(&self, token: &str, was_metadata: bool, objects: usize, reply_bytes: usize) -> Self {
        let (token, listed) = (token.into(), self.listed + objects);
        if self.limit < FIRST_PAGE {
            return Self { token, listed, ..*self };
        }
        let grown = (objects * GROWN_REPLY / reply_bytes.max(1)).min(listed / 10).min(LARGEST_PAGE);
        // The size of metadata says nothing about that of whole objects.
        let limit = if was_metadata { FIRST_PAGE } else { grown.max(FIRST_PAGE) };
        Self { token, limit, metadata_limit: grown.max(FIRST_METADATA_PAGE), listed }
    }
}

/// Reads one object of a list or a watch. A malformed one is skipped, so that it does not hide the others.
pub fn parse_item(Collection { resource, metadata_only, .. }: &Collection, item: &RawValue) -> Option<Object> {
    let warn = |error: &serde_json::Error| {
        tracing::warn!(kind = resource.kind, byte = error.column(), "skipping a malformed object")
    };
    let mut object = Object::parse(resource, item.get()).inspect_err(warn).ok()?;
    if *metadata_only {
        object.evict_body();
    }
    Some(object)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The number of pages, and the objects on the last.
    fn pages(mut from: Cursor, objects: usize, bytes_each: usize) -> (usize, usize) {
        let mut count = 0;
        while from.listed < objects {
            (from, count) = (from.after("", true, from.metadata_limit, from.metadata_limit * bytes_each), count + 1);
        }
        (count, from.metadata_limit)
    }

    #[test]
    fn pages_grow_only_in_a_long_list_of_small_objects() {
        assert_eq!(pages(Cursor::default(), 1000, 300), (10, 100));
        assert_eq!(pages(Cursor::default(), 200_000, 30_000), (2000, 100));
        assert_eq!(pages(Cursor::default().smaller().unwrap(), 200_000, 300), (4000, 50));
        let (count, last) = pages(Cursor::default(), 200_000, 300);
        assert!(count < 150 && last == LARGEST_PAGE, "{count} pages, up to {last}");

        let far = Cursor { listed: 100_000, ..Cursor::default() }.after("", false, 500, 1000);
        let next = [far.after("", true, 2000, 1000), far.after("", false, 2000, 8 << 20)];
        assert_eq!((far.limit, next.map(|next| next.limit)), (LARGEST_PAGE, [FIRST_PAGE; 2]));
    }
}
