//! The spec that `tenon add` writes: the package's, without what a package may not decide.

use serde_json::{Value, json};

use crate::json::{self, text};
use crate::message::quote;

/// The fields of a spec that never come from a package, and that an existing Plugin keeps.
const USERS_FIELDS: [&str; 6] = ["image", "imagePullSecret", "module", "rollout", "suspend", "verify"];
/// The same for each endpoint. A package that chose these could send a Secret of the host's anywhere.
const USERS_ENDPOINT_FIELDS: [&str; 4] = ["url", "urls", "auth", "caSecret"];

/// Where the host is to take the module from.
pub enum Delivery<'a> {
    /// The package was a file, whose module has this digest.
    File(&'a str),
    /// It was this image, named by its digest.
    Image(&'a str),
}

/// Combines the package's spec, that of the Plugin if it exists, and the user's merge patch, in rising order of
/// priority. The patch's endpoints are merged with the package's by name.
pub fn combine(packaged: &Value, existing: Option<&Value>, patch: &Value, delivery: Delivery) -> Result<Value, String> {
    let (mut spec, kept) = (packaged.clone(), existing.unwrap_or(&Value::Null));
    take_fields(&mut spec, kept, &USERS_FIELDS);
    if existing.is_some() {
        take_fields(&mut spec, kept, &["config"]);
    }
    // This limit guards the user's objects, so a package cannot loosen it.
    if kept["limits"].get("maxPrunes").is_some() {
        take_fields(json::section(&mut spec, "limits"), &kept["limits"], &["maxPrunes"]);
    }
    let mut endpoints = json::items(&spec["endpoints"]).to_vec();
    for endpoint in &mut endpoints {
        let same = json::items(&kept["endpoints"]).iter().find(|it| it["name"] == endpoint["name"]);
        take_fields(endpoint, same.unwrap_or(&Value::Null), &USERS_ENDPOINT_FIELDS);
    }
    for stated in json::items(&patch["endpoints"]) {
        match endpoints.iter_mut().find(|endpoint| endpoint["name"] == stated["name"]) {
            Some(endpoint) => json::merge(endpoint, stated),
            None => endpoints.push(stated.clone()),
        }
    }
    json::merge(&mut spec, patch);
    if spec["endpoints"].is_array() {
        if let Some(endpoint) = endpoints.iter().find(|it| it["url"].is_null() && it["urls"].is_null()) {
            let name = quote(text(&endpoint["name"]));
            return Err(format!(
                "the endpoint {name} needs an address, which no package may choose: pass --spec with a file that holds \
                 `endpoints: [{{name: {name}, url: URL}}]`, and `auth` if the service needs a login"
            ));
        }
        spec["endpoints"] = endpoints.into();
    }
    // With the module named in the spec, the host never runs the old module for the new kinds, or the other way round.
    let source = match delivery {
        Delivery::File(digest) => json!({"module": {"digest": digest}}),
        Delivery::Image(image) => json!({"image": image, "module": null}),
    };
    Ok(json::merged(&spec, &source))
}

/// Makes these fields of `target` what they are in `source`, also where they are missing.
fn take_fields(target: &mut Value, source: &Value, fields: &[&str]) {
    for field in fields {
        match source.get(field) {
            Some(value) => json::object_mut(target).insert((*field).into(), value.clone()),
            None => json::object_mut(target).remove(*field),
        };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn packaged() -> Value {
        let endpoint = json!({"name": "git", "url": "https://theirs", "auth": {"secret": "admin"}, "caSecret": "ca", "read": ["GET /new"]});
        json!({
            "grants": ["new"], "config": {"a": 1}, "endpoints": [endpoint], "image": "theirs", "imagePullSecret": "admin",
            "verify": {"keysSecret": "theirs"}, "rollout": {"maxDeletes": 999}, "module": {"configMap": "theirs"}, "suspend": true,
        })
    }

    #[test]
    fn a_package_chooses_no_source_rollout_address_or_secret() {
        let refusal = combine(&packaged(), None, &json!({}), Delivery::File("d")).unwrap_err();
        assert!(refusal.contains(r#"endpoints: [{name: "git", url: URL}]"#), "{refusal}");
        let patch = json!({"endpoints": [{"name": "git", "url": "https://ours"}], "config": {"b": 2}});
        let endpoint = json!({"name": "git", "url": "https://ours", "read": ["GET /new"]});
        assert_eq!(
            combine(&packaged(), None, &patch, Delivery::File("d")),
            Ok(
                json!({"grants": ["new"], "config": {"a": 1, "b": 2}, "endpoints": [endpoint], "module": {"digest": "d"}})
            )
        );
    }

    #[test]
    fn an_existing_plugin_keeps_what_its_user_chose_and_its_config() {
        let endpoint = |read| json!({"name": "git", "url": "https://ours", "auth": {"secret": "ours"}, "read": [read]});
        let kept = json!({"verify": {"keysSecret": "ours"}, "rollout": {"steps": [1]}, "limits": {"maxPrunes": 1}});
        let replaced = json!({"grants": ["old"], "endpoints": [endpoint("GET /old")], "image": "old", "module": {"digest": "old"}});
        let existing = json::merged(&kept, &replaced);
        assert_eq!(
            combine(&packaged(), Some(&existing), &json!({}), Delivery::Image("new")),
            Ok(json::merged(&kept, &json!({"grants": ["new"], "endpoints": [endpoint("GET /new")], "image": "new"})))
        );
    }
}
