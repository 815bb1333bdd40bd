//! Keeps a host name that a plugin has chosen away from this machine, its link and the API server.

use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;

use reqwest::Url;
use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use tenon_core::http::address;
use tokio::net::lookup_host;
use tokio::sync::OnceCell;

/// Why a request is not made.
#[derive(Debug, thiserror::Error)]
#[error(
    "its host name leads to {0}, which a pattern in urls may not reach. To allow it, write the host name out there"
)]
pub struct Closed(&'static str);

/// The resolver of the clients for such names. The client connects to the very addresses that it has checked.
#[derive(Clone)]
pub struct Guard {
    api_server: Arc<str>,
    api_addresses: Arc<OnceCell<Vec<IpAddr>>>,
}

impl Guard {
    /// `api_server` is its URL.
    pub fn new(api_server: Arc<str>) -> Self {
        Self { api_server, api_addresses: Arc::default() }
    }

    /// Checks a URL whose host is an address, since the client asks no resolver about that.
    pub async fn check_literal(&self, url: &Url) -> Result<(), Closed> {
        match bare_host(url).parse() {
            Ok(address) => self.check(address).await,
            Err(_) => Ok(()),
        }
    }

    async fn check(&self, address: IpAddr) -> Result<(), Closed> {
        let look_up = async || {
            let url = Url::parse(&self.api_server).map_err(std::io::Error::other)?;
            std::io::Result::Ok(lookup_host((bare_host(&url), 0)).await?.map(|found| found.ip()).collect())
        };
        let api_server = self.api_addresses.get_or_try_init(look_up).await;
        let api_server =
            api_server.map_err(|_| Closed("what may be the API server, whose own name does not resolve"))?;
        address::refusal(address, api_server).map_or(Ok(()), |what| Err(Closed(what)))
    }
}

fn bare_host(url: &Url) -> &str {
    url.host_str().unwrap_or_default().trim_matches(['[', ']'])
}

impl Resolve for Guard {
    fn resolve(&self, name: Name) -> Resolving {
        let guard = self.clone();
        Box::pin(async move {
            let found: Vec<SocketAddr> = lookup_host((name.as_str(), 0)).await?.collect();
            for address in &found {
                guard.check(address.ip()).await?;
            }
            Ok(Box::new(found.into_iter()) as Addrs)
        })
    }
}
