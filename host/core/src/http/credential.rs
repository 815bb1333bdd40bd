//! The header by which the host logs in to an endpoint, and whether a reply gives that login away.

use base64::prelude::{BASE64_STANDARD, BASE64_STANDARD_NO_PAD, Engine};
use memchr::memmem;
use serde_json::Value;

use super::Response;
use crate::json;

/// The value of a login header. It has no `Debug`, so that it cannot slip into a log.
#[derive(PartialEq)]
pub struct Credential {
    /// The header's whole value.
    pub value: String,
    /// The token or password in each form in which a server may echo it.
    spellings: Vec<String>,
}

impl Credential {
    /// A user name and password for basic authentication.
    pub fn basic(username: &str, password: &str) -> Self {
        let pair = format!("{username}:{password}");
        // Some APIs take their token as the user name, with no password.
        let mut credential = Self::token("", if password.is_empty() { username } else { password });
        credential.value = format!("Basic {}", BASE64_STANDARD.encode(&pair));
        credential.spellings.push(BASE64_STANDARD_NO_PAD.encode(&pair));
        credential
    }

    /// A token that follows `prefix` in its header.
    pub fn token(prefix: &str, token: &str) -> Self {
        let value = format!("{prefix}{token}");
        let mut spellings =
            vec![token.into(), BASE64_STANDARD_NO_PAD.encode(token), BASE64_STANDARD_NO_PAD.encode(&value)];
        spellings.retain(|spelling: &String| !spelling.is_empty());
        Self { value, spellings }
    }

    /// Whether the response has the token or password in a header or in its body: as it is, in base64, percent-encoded,
    /// or escaped in JSON.
    pub fn is_quoted_in(&self, response: &Response) -> bool {
        let is_in = |text: &[u8]| self.spellings.iter().any(|it| memmem::find(text, it.as_bytes()).is_some());
        let is_in_encoded = |text: &[u8]| {
            is_in(text) || (text.contains(&b'%') && is_in(&Vec::from_iter(percent_encoding::percent_decode(text))))
        };
        let is_in_json = || {
            let mut body: Value = serde_json::from_slice(&response.body).unwrap_or_default();
            json::strings_mut(&mut body, &[]).iter().any(|text| is_in(text.as_bytes()))
        };
        response.headers.iter().any(|(_, value)| is_in_encoded(value.as_bytes()))
            || is_in_encoded(&response.body)
            || (response.body.contains(&b'\\') && is_in_json())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_echo_is_found_in_each_usual_encoding() {
        let credential = Credential::basic("admin", "p/ss&\"word");
        let in_body = |body: &str| credential.is_quoted_in(&Response { body: body.into(), ..Response::default() });
        for echo in [
            "p/ss&\"word",
            r#"{"seen": ["p\/ss\u0026\"word"]}"#,
            "?password=p%2Fss%26%22word",
            &credential.value,
            &BASE64_STANDARD.encode("p/ss&\"word"),
        ] {
            assert!(in_body(echo), "{echo}");
            let headers = vec![("x-echo".into(), echo.into())];
            assert!(echo.starts_with('{') || credential.is_quoted_in(&Response { headers, ..Response::default() }));
        }
        assert!(!in_body(r#"{"login": "admin", "note": "100% \"fine\""}"#));
    }

    #[test]
    fn with_no_password_the_user_name_is_the_secret() {
        let reply = |body: &str| Response { body: body.into(), ..Response::default() };
        let credential = Credential::basic("sk_live_1", "");
        assert!(credential.is_quoted_in(&reply("key sk_live_1")) && !credential.is_quoted_in(&reply("other")));
    }
}
