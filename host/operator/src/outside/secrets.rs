//! Reads the endpoints' credentials and certificate authorities from Secrets in the host's namespace.
//!
//! The host may only get those Secrets and not watch them, so each is read again when it is used and is a little old.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use parking_lot::Mutex;
use serde_json::Value;
use tenon_core::http::credential::Credential;
use tenon_core::json::text;
use tenon_core::spec::{Auth, AuthType};
use tokio::time::Instant;

use crate::kube::{Api, resources};

/// How long a Secret that was read is used.
const MAX_AGE: Duration = Duration::from_secs(10);

/// A Secret's `data`, and when it was asked for.
type Known = Option<(Instant, Arc<Value>)>;

/// The Secrets that one plugin's endpoints have used.
pub struct Secrets {
    api: Api,
    namespace: String,
    /// Each has a lock of its own, so that many requests cause one read.
    known: Mutex<HashMap<String, Arc<tokio::sync::Mutex<Known>>>>,
}

impl Secrets {
    pub fn new(api: Api, namespace: String) -> Self {
        Self { api, namespace, known: Mutex::default() }
    }

    /// Forgets the Secrets that no endpoint names any more.
    pub fn retain(&self, is_named: impl Fn(&str) -> bool) {
        self.known.lock().retain(|name, _| is_named(name));
    }

    /// The endpoint's credential. With `since`, it was read after that time.
    pub async fn credential(&self, auth: &Auth, since: Option<Instant>) -> Result<Credential, String> {
        let data = self.data(&auth.secret, since).await?;
        // A value that came from a file or from `echo` ends in a line break.
        let line =
            |key| self.value(&auth.secret, &data, key).map(|text| text.trim_end_matches(['\r', '\n']).to_owned());
        let token = || {
            let token = line("token")?.trim().to_owned();
            let is_usable = !token.is_empty() && !token.contains(char::is_control);
            let problem =
                || format!("the key token of {} must be one line of text: correct it", self.title(&auth.secret));
            if is_usable { Ok(token) } else { Err(problem()) }
        };
        Ok(match auth.r#type {
            AuthType::Basic => Credential::basic(&line("username")?, &line("password")?),
            AuthType::Bearer => Credential::token("Bearer ", &token()?),
            AuthType::Header => Credential::token("", &token()?),
        })
    }

    /// The PEM text in a `caSecret`.
    pub async fn authorities(&self, name: &str) -> Result<String, String> {
        self.value(name, &*self.data(name, None).await?, "ca.crt")
    }

    fn title(&self, name: &str) -> String {
        format!("the Secret {}/{name}", self.namespace)
    }

    fn value(&self, name: &str, data: &Value, key: &str) -> Result<String, String> {
        let encoded = data.get(key).ok_or_else(|| format!("{} has no key {key}: add it", self.title(name)))?;
        let bytes = BASE64_STANDARD.decode(text(encoded)).unwrap_or_default();
        tenon_core::manifest::decode(&bytes)
            .map_err(|_| format!("the key {key} of {} is not text: correct it", self.title(name)))
    }

    async fn data(&self, name: &str, since: Option<Instant>) -> Result<Arc<Value>, String> {
        let entry = self.known.lock().entry(name.into()).or_default().clone();
        let mut known = entry.lock().await;
        let is_current = |read_at: Instant| since.map_or(read_at.elapsed() < MAX_AGE, |since| read_at >= since);
        if let Some((_, data)) = known.as_ref().filter(|(read_at, _)| is_current(*read_at)) {
            return Ok(data.clone());
        }
        let (asked, earlier) = (Instant::now(), known.clone());
        let target = resources::built_in("v1", "Secret", "secrets", true).target(&self.namespace, name);
        let data = match (self.api.get(&target).await, earlier) {
            (Ok(Some(secret)), _) if !secret.is_token_secret => Ok(Arc::new(secret.field("data"))),
            (Ok(Some(_)), _) => {
                Err(format!("{} is a service account's token, which is never sent: use another", self.title(name)))
            }
            (Ok(None), _) => Err(format!("{} does not exist: create it", self.title(name))),
            (Err(error), Some((_, earlier))) if error.is_outage() => Ok(earlier),
            (Err(error), _) => Err(format!("cannot read {}: {error}", self.title(name))),
        };
        *known = data.clone().ok().map(|data| (asked, data));
        data
    }
}
