//! `spec.authentication`.

use tenon_sdk::serde_json::{Value, json};

use super::duration::Duration;
use super::field::Field;
use super::{oauth2, syntax};

const USER_CACHE_SIZE: i64 = 100;

pub fn resolve(authentication: &Field) -> Value {
    let [kind, session_duration, user_cache_size, anonymous, oauth2] =
        authentication.keys(["type", "sessionDuration", "userCacheSize", "anonymous", "oauth2"]);
    let kind = kind.one_of(&["Anonymous", "OAuth2"]);
    for (name, block) in [("Anonymous", &anonymous), ("OAuth2", &oauth2)] {
        if kind == name && !block.is_given() {
            block.refuse("is required for this type");
        }
    }
    if anonymous.is_given() && oauth2.is_given() {
        authentication.refuse("must not have both anonymous and oauth2");
    }
    json!({
        "type": kind,
        "sessionDuration": syntax::duration(&session_duration).positive_or(Duration::WEEK).to_string(),
        "userCacheSize": Some(user_cache_size.integer()).filter(|size| *size > 0).unwrap_or(USER_CACHE_SIZE),
        "anonymous": anonymous.is_given().then(|| resolve_anonymous(&anonymous)),
        "oauth2": oauth2.is_given().then(|| oauth2::resolve(&oauth2)),
    })
}

fn resolve_anonymous(anonymous: &Field) -> Value {
    let [username, groups] = anonymous.keys(["username", "groups"]);
    let username = username.text().trim().to_owned();
    let mut names = Vec::new();
    for group in groups.items() {
        let name = group.text().trim().to_owned();
        if name.is_empty() {
            group.refuse("must not be empty");
        }
        names.push(name);
    }
    names.sort();
    if username.is_empty() && names.is_empty() {
        anonymous.refuse("needs a username or at least one group");
    }
    json!({"username": username, "groups": names})
}
