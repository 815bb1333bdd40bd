//! Calls outside services over HTTP, through the `endpoints` of the Plugin object.
//!
//! A request is either a **read** or a **send**. A read changes nothing, and is answered at once. The host calls the
//! plugin again when its reply is as old as the endpoint's `interval`. A send only adds to the plan, and the host makes
//! it at least once after the call. So plan a send only while a read shows that it is needed:
//!
//! ```no_run
//! use tenon_sdk::http::{self, Endpoint};
//! use tenon_sdk::prelude::*;
//!
//! const GITEA: Endpoint = Endpoint::new("gitea");
//!
//! fn ensure_organization(name: &str) -> Result<()> {
//!     if GITEA.get(http::path(["orgs", name])).read_json::<Value>()?.is_none() {
//!         GITEA.post("/orgs").json(&json!({"username": name}))?.send();
//!     }
//!     Ok(())
//! }
//! ```
//!
//! A read that gets no answer, or a 401, 403, 429 or 5xx, ends the call. So a plugin never takes an outage for absence.

mod pages;
mod request;
mod response;
mod url;

pub use self::request::{Receipt, Request};
pub use self::response::Response;
pub use self::url::path;

/// One entry of the Plugin object's `endpoints`.
///
/// Each method starts a [`Request`]. Its `url` is a path below the endpoint's `url`, or a whole URL if the endpoint has
/// `urls`. Make a path that holds an object's values with [`path`].
#[derive(Clone, Copy, Debug)]
pub struct Endpoint<'a>(&'a str);

impl<'a> Endpoint<'a> {
    /// Names the endpoint: `const VAULT: Endpoint = Endpoint::new("vault")`.
    pub const fn new(name: &'a str) -> Self {
        Self(name)
    }

    /// Starts a request with any method.
    pub fn request(self, method: &str, url: impl Into<String>) -> Request {
        Request::new(self.0, method, url.into())
    }

    /// Starts a `GET`.
    pub fn get(self, url: impl Into<String>) -> Request {
        self.request("GET", url)
    }

    /// Starts a `POST`.
    pub fn post(self, url: impl Into<String>) -> Request {
        self.request("POST", url)
    }

    /// Starts a `PUT`.
    pub fn put(self, url: impl Into<String>) -> Request {
        self.request("PUT", url)
    }

    /// Starts a `PATCH`.
    pub fn patch(self, url: impl Into<String>) -> Request {
        self.request("PATCH", url)
    }

    /// Starts a `DELETE`.
    pub fn delete(self, url: impl Into<String>) -> Request {
        self.request("DELETE", url)
    }
}
