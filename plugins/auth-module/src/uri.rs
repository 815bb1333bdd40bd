//! Reads the URIs in settings. No error quotes one, since it may hold a password.
//!
//! A URL library would end the authority at a password's `/` or `#`, and hand back part of the password as the host.

use std::net::Ipv6Addr;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, percent_encode, utf8_percent_encode};

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

#[derive(Clone, Default)]
pub struct Login {
    pub username: String,
    pub password: String,
}

/// With every part decoded. Of the path it knows only whether there is one.
pub struct Uri {
    pub scheme: String,
    pub login: Option<Login>,
    /// An IPv6 address has no brackets.
    pub host: String,
    pub port: Option<u16>,
    pub has_path: bool,
    pub query: Vec<(String, String)>,
}

impl Uri {
    pub fn parse(text: &str) -> Result<Self, String> {
        let is_scheme = |scheme: &str| !scheme.is_empty() && scheme.chars().all(|it| is_alphanumeric_or(it, "+-."));
        let split = text.trim().split_once("://").filter(|(scheme, _)| is_scheme(scheme));
        let (scheme, rest) = split.ok_or("this is not a URI: write it as SCHEME://HOST:PORT")?;
        let (login, rest) = match rest.rsplit_once('@') {
            Some((login, rest)) => (Some(parse_login(login)?), rest),
            None => (None, rest),
        };
        let rest = rest.split_once('#').map_or(rest, |(rest, _)| rest);
        let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
        let (address, path) = rest.split_once('/').unwrap_or((rest, ""));
        let (host, port) = parse_address(address)?;
        let pairs = query.split('&').filter(|pair| !pair.is_empty());
        // It would be the rest of the password, and be published as a parameter.
        if pairs.clone().skip_while(|pair| !pair.starts_with("password=")).any(|pair| !pair.contains('=')) {
            return Err("a parameter after the password has no =: write & in a password as %26".into());
        }
        let query = pairs.map(parse_parameter).collect::<Result<_, _>>()?;
        Ok(Self { scheme: scheme.to_ascii_lowercase(), login, host, port, has_path: !path.is_empty(), query })
    }

    /// Removes a parameter, and gives its first value.
    pub fn take(&mut self, name: &str) -> Option<String> {
        let values: Vec<_> = self.query.extract_if(.., |(key, _)| key == name).collect();
        values.into_iter().next().map(|(_, value)| value)
    }

    pub fn take_flag(&mut self, name: &str) -> bool {
        self.take(name).is_some_and(|value| value == "1" || value.eq_ignore_ascii_case("true"))
    }

    pub fn port_text(&self) -> String {
        self.port.map(|port| port.to_string()).unwrap_or_default()
    }

    /// `text`, which stands for the host, in the brackets that an IPv6 address needs before a port.
    pub fn bracket(&self, text: &str) -> String {
        if self.host.contains(':') { format!("[{text}]") } else { text.into() }
    }
}

pub fn encode(text: &str) -> String {
    utf8_percent_encode(text, RESERVED).to_string()
}

/// As [`encode`], for text that has its escapes already. What they missed is escaped too.
pub fn encode_again(text: &str) -> String {
    percent_encode(&percent_decode_str(text).collect::<Vec<_>>(), RESERVED).to_string()
}

pub fn has_escape(text: &str) -> bool {
    percent_decode_str(text).count() < text.len()
}

/// With its `?`, or empty.
pub fn encode_query<'a>(pairs: impl IntoIterator<Item = (&'a str, &'a str)>) -> String {
    let pairs: Vec<_> = pairs.into_iter().map(|(key, value)| format!("{}={}", encode(key), encode(value))).collect();
    if pairs.is_empty() { String::new() } else { format!("?{}", pairs.join("&")) }
}

fn is_alphanumeric_or(character: char, punctuation: &str) -> bool {
    character.is_ascii_alphanumeric() || punctuation.contains(character)
}

fn decode(text: &str) -> Result<String, String> {
    percent_decode_str(text).decode_utf8().map(Into::into).map_err(|_| "a % escape is not UTF-8: write % as %25".into())
}

fn parse_login(text: &str) -> Result<Login, String> {
    let (username, password) = text.split_once(':').unwrap_or((text, ""));
    if username.contains(['/', '?', '#']) || password.split_once('?').is_some_and(|(_, rest)| rest.contains('=')) {
        return Err("it is unclear where the host begins: write ? in a password as %3F, and a later @ as %40".into());
    }
    Ok(Login { username: decode(username)?, password: decode(password)? })
}

fn parse_address(text: &str) -> Result<(String, Option<u16>), String> {
    let (host, port) = text.rsplit_once(':').filter(|_| !text.ends_with(']')).unwrap_or((text, ""));
    let host = match host.strip_prefix('[').and_then(|host| host.strip_suffix(']')) {
        Some(address) if address.parse::<Ipv6Addr>().is_ok() => address,
        None if !host.is_empty() && host.chars().all(|it| is_alphanumeric_or(it, "-._")) => host,
        _ => return Err("the host is missing or malformed: give one name or address".into()),
    };
    let number = port.parse().ok().filter(|number| *number > 0);
    if number.is_none() && !port.is_empty() {
        return Err("the port is malformed: use a number from 1 to 65535".into());
    }
    Ok((host.into(), number))
}

fn parse_parameter(pair: &str) -> Result<(String, String), String> {
    let pair = pair.replace('+', " ");
    let (key, value) = pair.split_once('=').unwrap_or((&pair, ""));
    Ok((decode(key)?, decode(value)?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_password_may_be_escaped_or_not() {
        for (written, meant) in [("a%2Fb%23c%20d", "a/b#c d"), ("12/b#c d", "12/b#c d"), ("p@:+?%", "p@:+?%")] {
            let uri = Uri::parse(&format!("postgresql://me:{written}@db:5432/ignored?a=b")).unwrap();
            assert_eq!((uri.login.unwrap().password.as_str(), uri.host.as_str(), uri.port), (meant, "db", Some(5432)));
        }
    }

    #[test]
    fn an_ipv6_address_loses_its_brackets() {
        for (text, port) in [("grpc://[::1]", None), ("grpc://[::1]:4317", Some(4317))] {
            let uri = Uri::parse(text).unwrap();
            assert_eq!((uri.host.as_str(), uri.port, uri.bracket("x").as_str()), ("::1", port, "[x]"));
        }
    }

    #[test]
    fn a_flag_is_true_in_any_case_or_one() {
        let mut uri = Uri::parse("x://h?a=TRUE&b=1&c=yes&d").unwrap();
        assert_eq!(["a", "b", "c", "d", "e"].map(|name| uri.take_flag(name)), [true, true, false, false, false]);
    }

    #[test]
    fn a_refusal_quotes_nothing() {
        for text in ["hunter2", "x://", "x://me:hunter2", "x://h:0", "x://$(hunter2)", "x://h:1?a=hunter2@b", "x://[h]"]
        {
            assert!(Uri::parse(text).err().is_some_and(|cause| !cause.contains("hunter2")), "{text}");
        }
    }
}
