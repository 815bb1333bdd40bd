//! The names of the objects that this plugin makes in a stack's namespace, and how they find each other.

use tenon_sdk::prelude::*;

/// The name of Formance's auth service, and of its Deployment, Service and PodDisruptionBudget.
pub const SERVER: &str = "auth";
/// The port on which the server and its Service listen.
pub const PORT: u16 = 8080;
/// The ConfigMap or Secret that holds the server's `config.yaml`.
pub const CONFIGURATION: &str = "auth-configuration";
/// The Secret with every client's secret, and with the server's secret values that have no Secret of their own.
pub const ENVIRONMENT_SECRET: &str = "auth-environment";
/// The Secret with the migration Job's credentials. They are kept apart from the server's, which must not change while
/// the old version still needs them.
pub const MIGRATION_SECRET: &str = "auth-migration";
/// The Secret with the signing key that the plugin generates.
pub const SIGNING_KEY_SECRET: &str = "auth-signing-key";
/// The Secret that takes the login out of the database's setting, so that `status.uri` can name a Secret instead.
pub const CREDENTIALS_SECRET: &str = "auth-postgres-credentials";
/// With an AuthClient's name, the Secret for that client's consumers.
pub const CLIENT_SECRET_PREFIX: &str = "auth-client-";
/// The annotation that tells whether a live Deployment or Job is the planned one, and so whether its status counts.
pub const SPEC_HASH: &str = "auth-module.tenon.dev/spec-hash";

/// Whether the plugin writes this Secret itself, so that no copy may take its place.
pub fn is_own_secret(name: &str) -> bool {
    [CONFIGURATION, ENVIRONMENT_SECRET, MIGRATION_SECRET, SIGNING_KEY_SECRET, CREDENTIALS_SECRET].contains(&name)
}

/// The name of a stack's Database, of the database in PostgreSQL, and of the GatewayHTTPAPI.
pub fn module(stack: &str) -> String {
    format!("{stack}-{SERVER}")
}

/// The labels that select the server's pods. The stack's Database carries them too.
pub fn labels() -> Value {
    json!({"app.kubernetes.io/name": SERVER})
}
