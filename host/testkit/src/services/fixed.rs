//! The fixed replies of one endpoint.

use std::collections::{BTreeMap, HashMap};

use anyhow::{Result, ensure};
use serde::Deserialize;
use serde_json::Value;
use tenon_core::http::{Response, Rule, path};
use tenon_core::json;
use tenon_core::plan::request::CheckedRequest;

/// Each time uses up one of the step's rounds.
const MAX_TIMES: usize = 10;

/// How many requests each entry of `replies` has answered in one run, by endpoint and key.
pub type Turns = HashMap<(String, String), usize>;

/// One reply, as a case writes it.
#[derive(Clone, Default, Hash, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct FixedReply {
    status: Option<u16>,
    headers: BTreeMap<String, Value>,
    json: Option<Value>,
    body: Option<String>,
    /// The request never arrives.
    pub no_answer: bool,
    /// The request has its effect on a collection, and its reply never arrives.
    pub lost: bool,
    /// How many more requests get this reply. `None` is all of them.
    pub times: Option<usize>,
}

impl FixedReply {
    fn parse(stated: &Value) -> Result<Self> {
        let reply: Self = serde_path_to_error::deserialize(stated)?;
        ensure!(reply.status.is_none_or(|status| (200..600).contains(&status)), "status must be from 200 to 599");
        ensure!(reply.json.is_none() || reply.body.is_none(), "give json or body, and not both");
        ensure!(reply.times.is_none_or(|times| (1..=MAX_TIMES).contains(&times)), "times must be 1 to {MAX_TIMES}");
        Ok(Self { status: reply.status.or(Some(200)), ..reply })
    }

    /// Whether the case states it. The default stands for no reply.
    pub fn is_given(&self) -> bool {
        self.status.is_some()
    }

    pub fn response(&self) -> Response {
        let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), Into::into);
        let mut headers: BTreeMap<_, _> =
            self.headers.iter().map(|(name, value)| (name.to_lowercase(), text(value))).collect();
        if self.json.is_some() {
            headers.entry("content-type".into()).or_insert_with(|| "application/json".into());
        }
        let body = self.json.as_ref().map(json::compact).or_else(|| self.body.clone()).unwrap_or_default();
        Response { status: self.status.unwrap_or(200), headers: headers.into_iter().collect(), body: body.into() }
    }
}

/// Each key is a method and a URL. It has one reply for each request that it matches in a run, and the last repeats.
#[derive(Clone, Default, Hash)]
pub struct FixedReplies(BTreeMap<String, Vec<FixedReply>>);

impl FixedReplies {
    /// `stated` is one reply, a list of them, or null to take them away.
    pub fn set(&mut self, key: &str, stated: Value) -> Result<()> {
        let is_request =
            |(method, url): (&str, &str)| Rule::is_method(method) && (url.starts_with('/') || url.contains("://"));
        ensure!(
            key.split_once(' ').is_some_and(is_request),
            "write its key as a method and a path, such as GET /orgs/acme"
        );
        let replies = match &stated {
            Value::Null => Vec::new(),
            Value::Array(replies) => replies.iter().map(FixedReply::parse).collect::<Result<_>>()?,
            reply => vec![FixedReply::parse(reply)?],
        };
        self.0.insert(key.into(), replies);
        self.0.retain(|_, replies| !replies.is_empty());
        Ok(())
    }

    /// Takes the reply that is due for this request.
    pub fn next(&mut self, request: &CheckedRequest, turns: &mut Turns) -> Option<FixedReply> {
        let key = self.key_for(request)?;
        let replies = self.0.get_mut(&key)?;
        let turn = turns.entry((request.endpoint.clone(), key.clone())).or_default();
        let index = (*turn).min(replies.len() - 1);
        let reply = replies[index].clone();
        replies[index].times = reply.times.map(|times| times - 1);
        if replies[index].times == Some(0) {
            replies.remove(index);
        } else {
            *turn += 1;
        }
        self.0.retain(|_, replies| !replies.is_empty());
        Some(reply)
    }

    /// A key with the whole query wins over one with none, and that over a pattern.
    fn key_for(&self, request: &CheckedRequest) -> Option<String> {
        let url = request.url();
        let spellings = [&url, &request.below, path::without_query(&url), request.path()];
        let exact =
            spellings.map(|url| format!("{} {url}", request.method)).into_iter().find(|key| self.0.contains_key(key));
        let matches = |key: &&String| Rule::parse(key).is_ok_and(|rule| rule.matches(&request.method, request.path()));
        let exactness = |key: &&String| (key.trim_end_matches('*').len(), !key.ends_with("**"));
        exact.or_else(|| self.0.keys().filter(matches).max_by_key(exactness).cloned())
    }
}
