//! Picks the logins for an image from a Docker `config.json`, as the kubelet does. It does no I/O.

use base64::prelude::{BASE64_STANDARD, Engine};
use oci_client::Reference;
use serde_json::Value;
use tenon_core::json::{self, text};

/// A user's name and password at a registry.
#[derive(Clone)]
pub struct Login {
    /// The user's name.
    pub user: String,
    /// A password or an access token.
    pub password: String,
}

/// Gives each login whose key covers the image, the most specific first.
pub fn for_image(docker_config: &Value, image: &Reference) -> Vec<Login> {
    let mut found: Vec<_> = entries(docker_config).filter(|(key, _)| key.covers(image)).collect();
    // In reverse order a longer path comes before its prefix, and a name before a `*`.
    found.sort_by_key(|(key, _)| std::cmp::Reverse(format!("{}/{}", key.address, key.path)));
    found.into_iter().map(|(_, login)| login).collect()
}

/// Gives the first login for the image's registry, whatever its path, as Docker does.
pub fn for_registry(docker_config: &Value, image: &Reference) -> Option<Login> {
    entries(docker_config).find(|(key, _)| key.address == image.registry()).map(|(_, login)| login)
}

fn entries(docker_config: &Value) -> impl Iterator<Item = (Key<'_>, Login)> {
    json::fields(&docker_config["auths"]).filter_map(|(key, entry)| Some((Key::parse(key), login_in(entry)?)))
}

fn login_in(entry: &Value) -> Option<Login> {
    let joined = BASE64_STANDARD.decode(text(&entry["auth"])).ok().and_then(|bytes| String::from_utf8(bytes).ok());
    let joined = joined.unwrap_or_default();
    let (user, password) = joined.split_once(':').unwrap_or((text(&entry["username"]), text(&entry["password"])));
    (!user.is_empty()).then(|| Login { user: user.into(), password: password.into() })
}

/// A key of `auths`, such as `https://*.example.com:5000/team`.
struct Key<'a> {
    address: &'a str,
    path: &'a str,
}

impl<'a> Key<'a> {
    fn parse(key: &'a str) -> Self {
        let key = key.split_once("://").map_or(key, |(_, rest)| rest);
        let (address, path) = key.split_once('/').unwrap_or((key, ""));
        let path = path.strip_prefix("v1/").or(path.strip_prefix("v2/")).unwrap_or(path);
        Self { address: if address == "index.docker.io" { "docker.io" } else { address }, path }
    }

    /// The ports must be equal, a `*` stays within one part of the name, and the path is a plain prefix.
    fn covers(&self, image: &Reference) -> bool {
        let ((globs, port), (names, image_port)) = (split(self.address), split(image.registry()));
        port == image_port
            && globs.len() == names.len()
            && globs.iter().zip(names).all(|(glob, name)| matches(glob, name))
            && image.repository().starts_with(self.path)
    }
}

/// Gives the parts of the name, and the port.
fn split(address: &str) -> (Vec<&str>, &str) {
    let (name, port) = address.rsplit_once(':').unwrap_or((address, ""));
    (name.split('.').collect(), port)
}

fn matches(glob: &str, name: &str) -> bool {
    let Some((start, rest)) = glob.split_once('*') else { return glob == name };
    let (middle, end) = rest.rsplit_once('*').unwrap_or(("", rest));
    let between = name.strip_prefix(start).and_then(|name| name.strip_suffix(end));
    let skip_past = |name, piece| str::split_once(name, piece).map(|(_, after)| after);
    between.and_then(|between| middle.split('*').try_fold(between, skip_past)).is_some()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn logins_go_only_to_their_own_images_and_the_most_specific_goes_first() {
        let keys = [
            "r.test",
            "r.test/team",
            "https://r.test/v2/team/app",
            "r.test:5000",
            "*.test",
            "eu-*-1.*.test",
            "https://index.docker.io/v1/",
        ];
        let auths: Value = keys.iter().map(|key| (*key, json!({"username": key, "password": "p"}))).collect();
        for (image, expected) in [
            ("r.test/team/app:1", vec!["https://r.test/v2/team/app", "r.test/team", "r.test", "*.test"]),
            ("r.test/other/app", vec!["r.test", "*.test"]),
            ("r.test:5000/team/app", vec!["r.test:5000"]),
            ("s.test/team/app", vec!["*.test"]),
            ("eu-west-1.s.test/app", vec!["eu-*-1.*.test"]),
            ("eu-1.s.test/app", vec![]),
            ("r.test.example/app", vec![]),
            ("team/app", vec!["https://index.docker.io/v1/"]),
        ] {
            let logins = for_image(&json!({"auths": auths}), &image.parse().unwrap());
            assert_eq!(logins.iter().map(|login| &login.user).collect::<Vec<_>>(), expected, "{image}");
        }
    }

    #[test]
    fn a_password_may_hold_a_colon_and_an_empty_entry_is_no_login() {
        let login = login_in(&json!({"auth": BASE64_STANDARD.encode("a:b:c")})).unwrap();
        assert_eq!((login.user.as_str(), login.password.as_str()), ("a", "b:c"));
        assert!(login_in(&json!({})).is_none());
    }
}
