//! Formance's kinds, as far as this plugin reads them. An empty string counts as absent.

use std::collections::BTreeMap;

use serde::Deserialize;
use tenon_sdk::{Kind, Object};

const API_VERSION: &str = "formance.com/v1beta1";

pub const AUTH: Kind = Kind::new(API_VERSION, "Auth");
pub const AUTH_CLIENT: Kind = Kind::new(API_VERSION, "AuthClient");
pub const DATABASE: Kind = Kind::new(API_VERSION, "Database");
pub const GATEWAY: Kind = Kind::new(API_VERSION, "Gateway");
pub const GATEWAY_HTTP_API: Kind = Kind::new(API_VERSION, "GatewayHTTPAPI");
pub const RESOURCE_REFERENCE: Kind = Kind::new(API_VERSION, "ResourceReference");
pub const SERVICE_ACCOUNT: Kind = Kind::new("v1", "ServiceAccount");
pub const SETTINGS: Kind = Kind::new(API_VERSION, "Settings");
pub const STACK: Kind = Kind::new(API_VERSION, "Stack");
pub const VERSIONS: Kind = Kind::new(API_VERSION, "Versions");

pub type Auth = Object<AuthSpec, Conditions>;
pub type AuthClient = Object<ClientSpec>;
pub type Database = Object<DatabaseSpec, DatabaseStatus>;
pub type Stack = Object<StackSpec>;
pub type Versions = Object<BTreeMap<String, String>>;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct StackSpec {
    pub version: String,
    pub versions_from_file: String,
    pub debug: bool,
    pub dev: bool,
    pub disabled: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct AuthSpec {
    pub stack: String,
    pub version: String,
    pub debug: bool,
    pub dev: bool,
    pub signing_key: String,
    pub signing_key_from_secret: Option<KeySelector>,
    #[serde(rename = "delegatedOIDCServer")]
    pub delegation: Option<Delegation>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Delegation {
    pub issuer: String,
    #[serde(rename = "clientID")]
    pub client_id: String,
    pub client_secret: String,
    pub client_secret_from_secret: Option<KeySelector>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ClientSpec {
    pub stack: String,
    pub id: String,
    pub public: bool,
    pub description: String,
    pub redirect_uris: Vec<String>,
    pub post_logout_redirect_uris: Vec<String>,
    pub scopes: Vec<String>,
    pub secret: String,
    pub secret_from_secret: Option<KeySelector>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct KeySelector {
    pub name: String,
    pub key: String,
    pub optional: bool,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct DatabaseSpec {
    pub stack: String,
    pub service: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct DatabaseStatus {
    pub ready: bool,
    pub info: String,
    pub uri: String,
    pub database: String,
    pub out_of_sync: bool,
}

/// The status of an Auth.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Conditions {
    pub conditions: Vec<Condition>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Condition {
    pub r#type: String,
    pub status: String,
    pub reason: String,
    pub message: String,
    pub observed_generation: i64,
}
