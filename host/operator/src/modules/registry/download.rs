//! Reads from one repository, with a limit on the size of every answer.
//!
//! oci-client reads manifests, tokens and errors whole and has no option for a limit, so the host does not pull with it.

use std::time::Duration;

use http::header::{ACCEPT, AUTHORIZATION, LOCATION, WWW_AUTHENTICATE};
use http::{HeaderMap, StatusCode};
use http_auth::{ChallengeParser, ChallengeRef};
use oci_client::Reference;
use reqwest::redirect::Policy;
use reqwest::{Client, RequestBuilder, Response};
use serde_json::Value;
use tenon_core::json::text;

use super::error::RegistryError;
use super::logins::Login;

/// How long a registry may take to accept a connection.
pub const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// How long a transfer may make no progress.
pub const STALL_TIMEOUT: Duration = Duration::from_secs(60);
const TOKEN_BYTES: usize = 1 << 20;
const ERROR_BYTES: usize = 4 << 10;
const REDIRECTS: usize = 10;

/// A client for one repository.
pub struct Downloader<'a> {
    http: Client,
    url: String,
    image: &'a Reference,
    /// The logins that the registry has not refused yet. The first is in use.
    logins: &'a [Login],
    authorization: Authorization,
}

enum Authorization {
    None,
    Basic,
    Bearer(String),
}

impl<'a> Downloader<'a> {
    /// The logins are tried in their order.
    pub fn new(image: &'a Reference, is_plain_http: bool, logins: &'a [Login]) -> Result<Self, RegistryError> {
        let builder =
            Client::builder().user_agent(concat!("tenon/", env!("CARGO_PKG_VERSION"))).redirect(Policy::none());
        let http = builder.connect_timeout(CONNECT_TIMEOUT).read_timeout(STALL_TIMEOUT).build();
        let scheme = if is_plain_http { "http" } else { "https" };
        let url = format!("{scheme}://{}/v2/{}", image.resolve_registry(), image.repository());
        Ok(Self {
            http: http.map_err(RegistryError::unanswered)?,
            url,
            image,
            logins,
            authorization: Authorization::None,
        })
    }

    /// Gives what is at `path` in the repository, or `None` as soon as that passes `limit` bytes.
    pub async fn get(&mut self, path: &str, accept: &str, limit: usize) -> Result<Option<Vec<u8>>, RegistryError> {
        loop {
            let response = self.authorized_get(path, accept).await?;
            match response.status().as_u16() {
                200 => return body_within(limit, response).await,
                // Some registries answer 404 to a user who may not see the repository.
                401 | 403 | 404 if self.logins.len() > 1 => {
                    self.logins = &self.logins[1..];
                    self.authorization = Authorization::None;
                }
                _ => return Err(refusal(response).await),
            }
        }
    }

    /// For a repository that has already answered. Gives nothing for what it lacks, or for what passes `limit` bytes.
    pub async fn get_if_there(&mut self, path: &str, accept: &str, limit: usize) -> Result<Vec<u8>, RegistryError> {
        let response = self.authorized_get(path, accept).await?;
        match response.status().as_u16() {
            200 => Ok(body_within(limit, response).await?.unwrap_or_default()),
            404 => Ok(Vec::new()),
            // Some registries that have no API for referrers say so in these ways.
            400 | 405 | 406 if path.starts_with("referrers/") => Ok(Vec::new()),
            _ => Err(refusal(response).await),
        }
    }

    /// Meets the registry's challenge, if it makes one. If the token service refuses, its answer is the result.
    async fn authorized_get(&mut self, path: &str, accept: &str) -> Result<Response, RegistryError> {
        let response = send(self.request(path, accept)).await?;
        // A server that the registry redirects to has no claim on the login.
        let is_from_registry = reqwest::Url::parse(&self.url).is_ok_and(|url| url.origin() == response.url().origin());
        if response.status() != StatusCode::UNAUTHORIZED || !is_from_registry {
            return Ok(response);
        }
        self.authorization = match bearer_challenge(response.headers()) {
            Some(challenge) => {
                let answer = send(self.token_request(&challenge)).await?;
                if answer.status() != StatusCode::OK {
                    return Ok(answer);
                }
                Authorization::Bearer(token_in(answer).await?)
            }
            None => Authorization::Basic,
        };
        send(self.request(path, accept)).await
    }

    fn request(&self, path: &str, accept: &str) -> RequestBuilder {
        let request = self.http.get(format!("{}/{path}", self.url)).header(ACCEPT, accept);
        match &self.authorization {
            Authorization::None => request,
            Authorization::Basic => self.with_login(request),
            Authorization::Bearer(token) => request.bearer_auth(token),
        }
    }

    fn token_request(&self, challenge: &ChallengeRef) -> RequestBuilder {
        let parameter = |name: &str| {
            let found = challenge.params.iter().find(|(key, _)| key.eq_ignore_ascii_case(name));
            found.map(|(_, value)| value.to_unescaped())
        };
        let scope = format!("repository:{}:pull", self.image.repository());
        let query = [("scope", Some(scope)), ("service", parameter("service"))];
        self.with_login(self.http.get(parameter("realm").unwrap_or_default()).query(&query))
    }

    fn with_login(&self, request: RequestBuilder) -> RequestBuilder {
        match self.logins.first() {
            Some(login) => request.basic_auth(&login.user, Some(&login.password)),
            None => request,
        }
    }
}

/// Follows redirects itself, since reqwest sends the credentials again when the second server redirects to itself.
async fn send(request: RequestBuilder) -> Result<Response, RegistryError> {
    let (http, request) = request.build_split();
    let request = request.map_err(RegistryError::unanswered)?;
    let (mut url, mut headers) = (request.url().clone(), request.headers().clone());
    for _ in 0..=REDIRECTS {
        let response =
            http.get(url.clone()).headers(headers.clone()).send().await.map_err(RegistryError::unanswered)?;
        let location = response.headers().get(LOCATION).filter(|_| response.status().is_redirection());
        let Some(next) = location.and_then(|location| url.join(location.to_str().ok()?).ok()) else {
            return Ok(response);
        };
        if next.origin() != url.origin() {
            headers.remove(AUTHORIZATION);
        }
        url = next;
    }
    Err(RegistryError::Unavailable(format!("the registry redirects more than {REDIRECTS} times: see its log")))
}

fn bearer_challenge(headers: &HeaderMap) -> Option<ChallengeRef<'_>> {
    let values = headers.get_all(WWW_AUTHENTICATE).into_iter().filter_map(|value| value.to_str().ok());
    values.flat_map(ChallengeParser::new).flatten().find(|challenge| challenge.scheme.eq_ignore_ascii_case("bearer"))
}

async fn token_in(response: Response) -> Result<String, RegistryError> {
    let body = body_within(TOKEN_BYTES, response).await?.unwrap_or_default();
    let answer: Value = serde_json::from_slice(&body).unwrap_or_default();
    let token = ["token", "access_token"].into_iter().map(|field| text(&answer[field])).find(|token| !token.is_empty());
    let problem = "the registry's token service gave no token of up to 1 MiB: see the registry's log";
    token.map(String::from).ok_or_else(|| RegistryError::Unavailable(problem.into()))
}

async fn refusal(response: Response) -> RegistryError {
    let status = response.status();
    let body = body_within(ERROR_BYTES, response).await.ok().flatten().filter(|body| !body.is_empty());
    let reason = status.canonical_reason().unwrap_or_default().as_bytes();
    RegistryError::answered(status.as_u16(), &String::from_utf8_lossy(body.as_deref().unwrap_or(reason)))
}

async fn body_within(limit: usize, mut response: Response) -> Result<Option<Vec<u8>>, RegistryError> {
    let mut body = Vec::new();
    while let Some(part) = response.chunk().await.map_err(RegistryError::unanswered)? {
        if body.len() + part.len() > limit {
            return Ok(None);
        }
        body.extend_from_slice(&part);
    }
    Ok(Some(body))
}
