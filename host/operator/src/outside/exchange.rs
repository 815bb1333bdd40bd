//! Makes one request, under the limits on its time and on the size of its reply, and words what went wrong.

use std::time::Duration;

use http::header::{CONTENT_ENCODING, CONTENT_LENGTH, RETRY_AFTER, TRANSFER_ENCODING};
use http::{HeaderMap, HeaderValue, Method};
use reqwest::{Client, Url};
use rustls::CertificateError;
use tenon_core::http::Response;
use tenon_core::http::credential::Credential;
use tenon_core::http::reply::{self, Delivery};
use tenon_core::message::clip;
use tenon_core::plan::request::{CheckedRequest, Purpose};
use tenon_core::units::show_bytes;
use tenon_engine::Unanswered;
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::{Instant, timeout_at};

use super::guard::Closed;
use super::server::Sign;
use crate::causes;

/// From the start of a request to the last byte of its reply.
const TIMEOUT: Duration = Duration::from_secs(30);
/// The size of a reply's body.
const REPLY_BYTES: usize = 4 << 20;
/// The size of all of one plugin's replies that are still arriving.
pub const ARRIVING_BYTES: usize = 64 << 20;
/// This much of each reply does not count against that, so that large replies cannot keep small ones out.
const SMALL_REPLY: usize = 64 << 10;

/// A request that is ready to leave.
pub struct Exchange<'a> {
    pub request: &'a CheckedRequest,
    pub purpose: Purpose,
    pub url: Url,
    pub client: Client,
    pub credential: Option<Credential>,
    /// One permit for each byte of [`ARRIVING_BYTES`].
    pub arriving: &'a Semaphore,
}

/// How a request went.
pub struct Exchanged {
    /// The status, or 0 if no answer came.
    pub status: u16,
    /// What it shows about the server.
    pub sign: Sign,
    pub answer: Result<Response, Unanswered>,
}

impl Exchange<'_> {
    pub async fn run(&self) -> Exchanged {
        let deadline = Instant::now() + TIMEOUT;
        let silence = || Unanswered {
            cause: format!("the server gave no answer within {TIMEOUT:?}. Check that it is healthy"),
            delivery: Delivery::UnderWay,
        };
        let head = match timeout_at(deadline, self.head()).await.unwrap_or_else(|_| Err(silence())) {
            Ok(head) => head,
            Err(failure) => {
                return Exchanged { status: 0, sign: Sign::Silent(failure.cause.clone()), answer: Err(failure) };
            }
        };
        let (status, accept) = (head.status().as_u16(), &self.request.accept);
        let told = head
            .headers()
            .get(RETRY_AFTER)
            .and_then(|value| reply::retry_after(value.to_str().ok()?, jiff::Timestamp::now()));
        let is_busy = status == 429 || (told.is_some() && reply::fails_read(status, &[]));
        let sign = if is_busy { Sign::Busy(status, told) } else { Sign::Answered };
        let delivery = Delivery::of(status, accept);
        let is_passed_on = match self.purpose {
            Purpose::Read => !reply::fails_read(status, accept),
            Purpose::Send => delivery == Delivery::Done,
        };
        if !is_passed_on {
            return Exchanged { status, sign, answer: Ok(Response { status, ..Response::default() }) };
        }
        let too_slow = || format!("its reply was not complete within {TIMEOUT:?}. Check that the server is healthy");
        let answer = timeout_at(deadline, self.whole(head)).await.unwrap_or_else(|_| Err(too_slow()));
        Exchanged { status, sign, answer: answer.map_err(|cause| Unanswered { cause, delivery }) }
    }

    /// Sends the request, and waits for the status and headers.
    async fn head(&self) -> Result<reqwest::Response, Unanswered> {
        match self.build().send().await {
            // The server may have closed an idle connection just as it was used, and a read can safely be repeated.
            Err(error) if self.purpose == Purpose::Read && !error.is_connect() => self.build().send().await,
            answer => answer,
        }
        .map_err(unanswered)
    }

    fn build(&self) -> reqwest::RequestBuilder {
        let CheckedRequest { method, headers, body, auth, .. } = self.request;
        let method = Method::from_bytes(method.as_bytes()).unwrap_or_default();
        let mut builder = self.client.request(method.clone(), self.url.clone()).header("accept-encoding", "identity");
        if !body.is_empty() {
            builder = builder.body(body.clone());
        } else if [Method::POST, Method::PUT, Method::PATCH].contains(&method) {
            // Some servers refuse these with no length.
            builder = builder.header(CONTENT_LENGTH, 0);
        }
        let login = auth.as_ref().zip(self.credential.as_ref()).map(|(auth, it)| (auth.header_name(), &it.value));
        let all = headers.iter().map(|(name, value)| (name.as_str(), value)).chain(login);
        all.fold(builder, |builder, (name, value)| builder.header(name, value.as_bytes()))
    }

    /// Reads the body. The error says why the reply is not passed on.
    async fn whole(&self, mut head: reqwest::Response) -> Result<Response, String> {
        let too_large = || format!("its reply is larger than {}. Ask for less, or for pages", show_bytes(REPLY_BYTES));
        if head.content_length().is_some_and(|length| length > REPLY_BYTES as u64) {
            return Err(too_large());
        }
        let (mut body, mut room) = (Vec::new(), Vec::<SemaphorePermit>::new());
        while let Some(part) =
            head.chunk().await.map_err(|error| format!("its reply broke off: {}", root_of(&error)))?
        {
            if is_compressed(head.headers()) {
                return Err(
                    "its reply is compressed, although the host asks for none. Turn that off in the server".into()
                );
            }
            if body.len() + part.len() > REPLY_BYTES {
                return Err(too_large());
            }
            while body.len() + part.len() > SMALL_REPLY * (room.len() + 1) {
                let crowded =
                    |_| format!("{} of replies are arriving at once. Ask for less", show_bytes(ARRIVING_BYTES));
                room.push(self.arriving.try_acquire_many(SMALL_REPLY as u32).map_err(crowded)?);
            }
            body.extend_from_slice(&part);
        }
        body.shrink_to_fit();
        let text = |value: &HeaderValue| String::from_utf8_lossy(value.as_bytes()).into_owned();
        let mut headers = Vec::with_capacity(head.headers().len());
        headers.extend(head.headers().iter().map(|(name, value)| (name.to_string(), text(value))));
        let response = Response { status: head.status().as_u16(), headers, body };
        if self.credential.as_ref().is_some_and(|credential| credential.is_quoted_in(&response)) {
            let advice = "Take that path out of the endpoint's rules, or use a credential that is no common word";
            return Err(format!("its reply quotes the endpoint's credential, so it is not passed on. {advice}"));
        }
        Ok(response)
    }
}

/// The host unpacks nothing, so no reply can grow in its memory, and none can hide a credential.
fn is_compressed(headers: &HeaderMap) -> bool {
    let encodings = [CONTENT_ENCODING, TRANSFER_ENCODING].into_iter().flat_map(|name| headers.get_all(name));
    encodings
        .map(HeaderValue::as_bytes)
        .any(|it| !["", "identity", "chunked"].iter().any(|plain| it.eq_ignore_ascii_case(plain.as_bytes())))
}

/// The innermost cause. The outer ones quote the URL with its query.
fn root_of(error: &reqwest::Error) -> String {
    causes::of(error).skip(1).last().map_or_else(|| "the request failed".into(), |root| clip(&root.to_string(), 300))
}

fn unanswered(error: reqwest::Error) -> Unanswered {
    let has_left = !error.is_connect() && !error.is_builder();
    let tls_error = causes::of(&error).find_map(|cause| cause.downcast_ref::<rustls::Error>());
    let cause = if let Some(closed) = causes::of(&error).find_map(|cause| cause.downcast_ref::<Closed>()) {
        closed.to_string()
    } else if let Some(rustls::Error::InvalidCertificate(problem)) = tls_error {
        format!("the server's certificate {}", certificate_problem(problem))
    } else if !has_left && matches!(tls_error, Some(rustls::Error::InvalidMessage(_))) {
        "the server does not speak TLS on that port. Correct the scheme or the port in the endpoint's URL".into()
    } else if has_left {
        format!("the server gave no answer: {}. Check that it is healthy", root_of(&error))
    } else {
        format!("cannot connect: {}. Check the address, that the server runs, and any HTTPS_PROXY", root_of(&error))
    };
    Unanswered { cause, delivery: if has_left { Delivery::UnderWay } else { Delivery::NoEffect } }
}

/// The library's own words hold the present time, and so would change the object's status at every try.
fn certificate_problem(problem: &CertificateError) -> &'static str {
    use CertificateError::{
        Expired, ExpiredContext, NotValidForName, NotValidForNameContext, NotValidYet, NotValidYetContext,
    };
    match problem {
        Expired | ExpiredContext { .. } => "has expired. Renew it",
        NotValidYet | NotValidYetContext { .. } => "is not valid yet. Check the clocks",
        NotValidForName | NotValidForNameContext { .. } => "is for another name. Correct the endpoint's URL",
        _ => "is not signed by a trusted authority. Put the authority's certificate in the endpoint's caSecret",
    }
}
