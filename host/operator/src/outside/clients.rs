//! The HTTP clients of one plugin. Each is made when it is first needed, since that loads the trusted certificates.

use std::collections::HashMap;
use std::time::Duration;

use reqwest::redirect::Policy;
use reqwest::{Certificate, Client};
use tokio::sync::Mutex;

use super::guard::Guard;
use crate::causes;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const IDLE_TIMEOUT: Duration = Duration::from_secs(30);

/// All that two requests must agree on to share a client.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Profile {
    /// The endpoint's `caSecret`.
    pub ca_secret: Option<String>,
    /// Whether addresses are checked. Then no proxy is used, since a proxy would resolve the name again.
    pub is_guarded: bool,
    /// A send gets a new connection. On an old one that the server has just closed, its fate would be unknown.
    pub reuses_connections: bool,
}

/// Each client, with the certificate authorities that it was made for.
#[derive(Default)]
pub struct Clients(Mutex<HashMap<Profile, (Option<String>, Client)>>);

impl Clients {
    /// `authorities` is the PEM text that the profile's `ca_secret` holds now.
    pub async fn get(&self, profile: Profile, authorities: Option<String>, guard: &Guard) -> Result<Client, String> {
        let mut clients = self.0.lock().await;
        if let Some((_, client)) = clients.get(&profile).filter(|(known, _)| *known == authorities) {
            return Ok(client.clone());
        }
        let (wanted, pem, guard) = (profile.clone(), authorities.clone(), guard.clone());
        let built = tokio::task::spawn_blocking(move || build(&wanted, pem.as_deref(), guard)).await;
        let client = built.map_err(|error| format!("cannot set up an HTTP client: {error}"))??;
        clients.insert(profile, (authorities, client.clone()));
        Ok(client)
    }

    /// Drops the clients of the `caSecret`s that no endpoint names any more, unless a client is being made just now.
    pub fn retain(&self, is_named: impl Fn(&str) -> bool) {
        if let Ok(mut clients) = self.0.try_lock() {
            clients.retain(|profile, _| profile.ca_secret.as_deref().is_none_or(&is_named));
        }
    }
}

fn build(profile: &Profile, authorities: Option<&str>, guard: Guard) -> Result<Client, String> {
    #[expect(deprecated, reason = "kube uses ring, and one cryptography library is enough")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let mut builder = Client::builder()
        .user_agent(concat!("tenon/", env!("CARGO_PKG_VERSION")))
        .redirect(Policy::none())
        .retry(reqwest::retry::never())
        .connect_timeout(CONNECT_TIMEOUT)
        .pool_idle_timeout(IDLE_TIMEOUT);
    if !profile.reuses_connections {
        builder = builder.pool_max_idle_per_host(0);
    }
    if profile.is_guarded {
        builder = builder.no_proxy().dns_resolver(guard);
    }
    if let Some(pem) = authorities {
        let certificates = Certificate::from_pem_bundle(pem.as_bytes()).ok().filter(|found| !found.is_empty());
        builder = builder
            .tls_certs_only(certificates.ok_or("the key ca.crt of its caSecret holds no PEM certificate: correct it")?);
    }
    builder.build().map_err(|error| {
        let root = causes::of(&error).last().map(ToString::to_string).unwrap_or_default();
        format!(
            "cannot set up an HTTP client: {root}. Check the endpoint's caSecret, or the host's trusted certificates"
        )
    })
}
