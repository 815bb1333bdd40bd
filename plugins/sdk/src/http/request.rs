//! Builds one request, and then reads it or plans to send it.

use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::pages;
use super::response::Response;
use super::url::encode;
use crate::host::http;
use crate::secret::Secret;
use crate::wit::bindings::tenon::operator::http as wit;
use crate::{Error, Kind, Ref, Result, cluster, failed, invalid};

/// A request that is being built. It does nothing until one of the `read` or `send` methods is called.
#[derive(Clone)]
#[must_use = "a request does nothing until it is read or sent"]
pub struct Request {
    wit: wit::Request,
    accept: Vec<u16>,
    max_age: Option<Duration>,
}

/// Where a send with a receipt stands. See [`Request::send_once`].
#[derive(Clone, Debug, PartialEq)]
#[must_use = "a plugin must deal with a receipt that is unknown"]
pub enum Receipt {
    /// The request is about to be sent, or may be under way. The host calls the plugin again when that changes.
    Pending,
    /// The server's reply. Of its headers, only `location` is kept.
    Answered(Response),
    /// Nobody knows whether the request had its effect. Look for what it may have made. Then either use that and stop
    /// planning the send, or revoke it and [delete](crate::plan::delete) the receipt, so that it is sent again.
    Unknown,
}

impl Request {
    pub(super) fn new(endpoint: &str, method: &str, url: String) -> Self {
        let wit = wit::Request { endpoint: endpoint.into(), method: method.into(), url, headers: vec![], body: vec![] };
        Self { wit, accept: Vec::new(), max_age: None }
    }

    /// Adds a parameter to the query, percent-encoded.
    pub fn query(mut self, name: &str, value: impl ToString) -> Self {
        let separator = if self.wit.url.contains('?') { '&' } else { '?' };
        self.wit.url += &format!("{separator}{}={}", encode(name), encode(&value.to_string()));
        self
    }

    /// Sets a header, in place of any earlier one of that name.
    pub fn header(mut self, name: &str, value: impl Into<String>) -> Self {
        self.wit.headers.retain(|(known, _)| !known.eq_ignore_ascii_case(name));
        self.wit.headers.push((name.into(), value.into()));
        self
    }

    /// Sets the body.
    pub fn body(mut self, body: impl Into<Vec<u8>>) -> Self {
        self.wit.body = body.into();
        self
    }

    /// Sets a JSON body, and a `Content-Type` unless there is one. The only error is that `body` cannot be serialised.
    pub fn json(mut self, body: &impl Serialize) -> Result<Self> {
        if !self.wit.headers.iter().any(|(name, _)| name.eq_ignore_ascii_case("content-type")) {
            self = self.header("content-type", "application/json");
        }
        // Through a `Value`, whose keys are sorted. A `HashMap` would give another request in each call.
        Ok(self.body(serde_json::to_value(body)?.to_string()))
    }

    /// Lets a read return this status although it is a 401, 403, 429 or 5xx, or lets it count as the success of a send.
    pub fn accept(mut self, status: u16) -> Self {
        self.accept.push(status);
        self
    }

    /// Sets how old the reply to a read may be, in place of the endpoint's `interval`.
    pub fn max_age(self, max_age: Duration) -> Self {
        Self { max_age: Some(max_age), ..self }
    }

    /// Reads it, and returns any reply that does not end the call. That includes a 404 and a redirect.
    pub fn read(&self) -> Response {
        let max_age = self.max_age.map(|age| u32::try_from(age.as_secs()).unwrap_or(u32::MAX));
        let options = json!({"maxAge": max_age, "accept": self.accept}).to_string();
        let wit::Response { status, headers, body } = http::read(&self.wit, Some(&options));
        Response { status, headers, body }
    }

    /// Reads its JSON as a `T`, or returns `None` after a 404. Any other status but 2xx and the accepted ones is
    /// [`failed`] with the reason `UnexpectedStatus`.
    pub fn read_json<T: DeserializeOwned>(&self) -> Result<Option<T>> {
        match self.read() {
            Response { status: 404, .. } => Ok(None),
            response => self.parse(&response).map(Some),
        }
    }

    /// Reads a JSON array from all of its pages. It follows a `Link` header with `rel="next"`. With none, it asks for
    /// `page=2` and so on until it has as many items as `X-Total-Count` says.
    pub fn read_pages<T: DeserializeOwned>(&self) -> Result<Vec<T>> {
        let (mut request, mut items) = (self.clone(), Vec::new());
        loop {
            let response = request.read();
            let page: Vec<T> = request.parse(&response)?;
            let has_items = !page.is_empty();
            items.extend(page);
            match pages::next(&request.wit.url, &response, has_items.then_some(items.len())) {
                Ok(Some(url)) => request.wit.url = url,
                Ok(None) => return Ok(items),
                Err(cause) => return Err(self.failure("UnreadableReply", cause)),
            }
        }
    }

    /// Reads pages that name the next one in their body. `cursor` finds that name in a page, and it is sent as the query
    /// parameter `parameter`. The last page has none, or an empty one.
    pub fn read_pages_by<T: DeserializeOwned>(
        &self,
        parameter: &str,
        cursor: impl Fn(&T) -> Option<String>,
    ) -> Result<Vec<T>> {
        let mut pages = vec![self.parse(&self.read())?];
        while let Some(next) = pages.last().and_then(&cursor).filter(|next| !next.is_empty()) {
            let page = self.parse(&self.without_parameter(parameter).query(parameter, &next).read())?;
            if cursor(&page) == Some(next) {
                return Err(self.failure("UnreadableReply", "has a page that names itself as the next"));
            }
            pages.push(page);
        }
        Ok(pages)
    }

    /// Plans to send it. The object is not ready until a later call plans no send.
    pub fn send(&self) {
        http::send(&self.wit, Some(&json!({"accept": self.accept}).to_string()));
    }

    /// Plans to send it once, and says where that stands. The host notes the send and its reply in the Secret `receipt`,
    /// which needs a `write` grant. While that Secret exists nothing is sent, whatever the request now says.
    pub fn send_once(&self, receipt: &Ref) -> Result<Receipt> {
        if *receipt.kind() != Kind::SECRET {
            return Err(invalid("InvalidReceipt", format!("{receipt} cannot be a receipt: name a Secret")));
        }
        let target = receipt.to_wit();
        let options: Value =
            json!({"accept": self.accept, "receipt": {"name": target.name, "namespace": target.namespace}});
        http::send(&self.wit, Some(&options.to_string()));
        let Some(secret) = cluster::get::<Secret>(receipt)? else { return Ok(Receipt::Pending) };
        Ok(match secret.text("state").as_deref() {
            Some("sending") => Receipt::Pending,
            Some("answered") => {
                let location = secret.text("location").filter(|location| !location.is_empty());
                Receipt::Answered(Response {
                    status: secret.text("status").and_then(|status| status.parse().ok()).unwrap_or_default(),
                    headers: location.map(|location| ("location".into(), location)).into_iter().collect(),
                    body: secret.bytes("body").unwrap_or_default(),
                })
            }
            _ => Receipt::Unknown,
        })
    }

    fn without_parameter(&self, name: &str) -> Self {
        let (path, query) = self.wit.url.split_once('?').unwrap_or((&self.wit.url, ""));
        let prefix = format!("{}=", encode(name));
        let others: Vec<_> = query.split('&').filter(|it| !it.is_empty() && !it.starts_with(&prefix)).collect();
        let url = if others.is_empty() { path.into() } else { format!("{path}?{}", others.join("&")) };
        Self { wit: wit::Request { url, ..self.wit.clone() }, ..self.clone() }
    }

    fn parse<T: DeserializeOwned>(&self, response: &Response) -> Result<T> {
        let advice = match response.status {
            status if (200..300).contains(&status) || self.accept.contains(&status) => {
                return response
                    .json()
                    .map_err(|error| self.failure(error.reason(), &format!("failed: {}", error.message())));
            }
            300..400 => "the host follows no redirect, so correct the URL",
            404 => "check the path, and the endpoint's url",
            _ => "see the server's log",
        };
        Err(self.failure("UnexpectedStatus", &format!("was answered with {}: {advice}", response.status)))
    }

    /// The message leaves the query out, since that may be secret.
    fn failure(&self, reason: &str, what: &str) -> Error {
        let wit::Request { endpoint, method, url, .. } = &self.wit;
        failed(reason, format!("{method} {} of the endpoint {endpoint} {what}", url.split('?').next().unwrap_or(url)))
    }
}
