//! A server's reply.

use serde::de::DeserializeOwned;

use crate::{Result, decode, failed};

/// A reply. Its `Debug` shows only the status, so that nothing secret can slip into a message.
#[derive(Clone, Default, PartialEq)]
pub struct Response {
    /// The HTTP status code.
    pub status: u16,
    /// The names, in lower case, and their values.
    pub headers: Vec<(String, String)>,
    /// The body.
    pub body: Vec<u8>,
}

impl Response {
    /// Returns the first value of a header. The name may be in any case.
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|(known, _)| known.eq_ignore_ascii_case(name)).map(|(_, value)| value.as_str())
    }

    /// Reads the body as a `T`. If it does not fit, the error is [`failed`] with the reason `UnreadableReply`, and names
    /// the field but not its value.
    pub fn json<T: DeserializeOwned>(&self) -> Result<T> {
        decode::json(&String::from_utf8_lossy(&self.body))
            .map_err(|cause| failed("UnreadableReply", format!("a reply is not as the plugin expects: {cause}")))
    }
}

impl std::fmt::Debug for Response {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Response").field("status", &self.status).finish_non_exhaustive()
    }
}
