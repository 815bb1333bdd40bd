//! `spec.authentication.oauth2`.

use tenon_sdk::serde_json::{Map, Value, json};

use super::field::{Field, unless_empty};
use super::syntax;

const PROFILE_NAME: &str = "has(claims.name) ? claims.name : (has(claims.email) ? claims.email : '')";
const USERNAME: &str = "has(claims.email) ? claims.email : ''";
const GROUPS: &str = "has(claims.groups) ? claims.groups : []";

const KEYS: [&str; 11] = [
    "provider",
    "clientID",
    "clientSecret",
    "issuerURL",
    "scopes",
    "authURLParams",
    "autoLogin",
    "variables",
    "validations",
    "profile",
    "impersonation",
];

pub fn resolve(oauth2: &Field) -> Value {
    let [provider, id, secret, issuer, scopes, parameters, auto_login, variables, validations, profile, impersonation] =
        oauth2.keys(KEYS);
    let [profile_name] = profile.keys(["name"]);
    let parameters: Map<_, _> =
        parameters.entries().into_iter().map(|(key, value)| (key.to_owned(), value.text().into())).collect();
    json!({
        "provider": provider.one_of(&["OIDC"]),
        "clientID": id.required().text(),
        "clientSecret": secret.required().text(),
        "issuerURL": syntax::url(issuer.required()),
        "scopes": unless_empty(scopes.items().iter().map(Field::text)),
        "authURLParams": (!parameters.is_empty()).then_some(parameters),
        "autoLogin": auto_login.flag(),
        "variables": unless_empty(variables.items().iter().map(|variable| expression_with("name", variable))),
        "validations": unless_empty(validations.items().iter().map(|validation| expression_with("message", validation))),
        "profile": {"name": syntax::cel(&profile_name).unwrap_or_else(|| PROFILE_NAME.into())},
        "impersonation": resolve_impersonation(&impersonation),
    })
}

/// A variable or a validation: an expression and one text beside it.
fn expression_with(key: &str, item: &Field) -> Value {
    let [text, expression] = item.keys([key, "expression"]);
    json!({key: text.required().text(), "expression": syntax::cel(expression.required())})
}

fn resolve_impersonation(impersonation: &Field) -> Value {
    let [username, groups] = impersonation.keys(["username", "groups"]).map(|field| syntax::cel(&field));
    if impersonation.is_given() && username.is_none() && groups.is_none() {
        impersonation.refuse("needs a username or groups");
    }
    json!({"username": username.as_deref().unwrap_or(USERNAME), "groups": groups.as_deref().unwrap_or(GROUPS)})
}
