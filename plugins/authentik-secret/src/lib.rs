//! Keeps the three values that a client of Authentik needs in one Secret.

use serde::Deserialize;
use tenon_sdk::prelude::*;
use tenon_sdk::{names, secret};

const SUFFIX: &str = "-authentik-server";

#[derive(Default, Deserialize)]
#[serde(default)]
struct Spec {
    name: Source,
    url: Source,
    token: Source,
}

/// Where one value comes from. An empty string counts as absent.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Source {
    value: String,
    secret_ref: String,
    key: String,
}

type Connection = Object<Spec, Value>;

struct AuthentikSecret;

impl Plugin for AuthentikSecret {
    type Object = Connection;
    type Config = NoConfig;

    fn reconcile(connection: Connection, _: NoConfig) -> Result<Outcome> {
        let output = Kind::SECRET.named(format!("{}{SUFFIX}", connection.name())).in_namespace(connection.namespace());
        if !names::is_object_name(output.name()) {
            let message = format!(
                "with {SUFFIX} added, the name is over 253 characters: use one of at most {}",
                253 - SUFFIX.len()
            );
            return Err(invalid("NameTooLong", message));
        }
        let Spec { name, url, token } = &connection.spec;
        let mut data = Vec::new();
        for (field, source, reason) in
            [("name", name, "MissingName"), ("url", url, "MissingUrl"), ("token", token, "MissingToken")]
        {
            let value = source.resolve(field, connection.namespace(), &output)?;
            data.push((field, value.map_err(|cause| waiting(reason, format!("spec.{field}: {cause}")))?));
        }
        warn_of_dropped_keys(&connection, &output)?;
        let mut secret = Secret::manifest(output.name(), data);
        secret["metadata"]["labels"] = json!({"app.kubernetes.io/managed-by": "tenon"});
        plan::apply(&secret)?;
        Ok(Outcome::ready())
    }
}

/// homelab-operator leaves other keys in its Secret, but adoption keeps only those that are planned.
fn warn_of_dropped_keys(connection: &Connection, output: &Ref) -> Result<()> {
    // Reading the output costs one more run after each write, so new and healthy connections skip this.
    let mut conditions = connection.status.iter().filter_map(|status| status["conditions"].as_array()).flatten();
    if !conditions.any(|condition| condition["type"] == "Ready" && condition["reason"] != "Reconciled") {
        return Ok(());
    }
    let live = cluster::get::<Secret>(output)?;
    let Some(live) = live.filter(|live| !live.metadata.is_child_as(output.kind(), connection)) else { return Ok(()) };
    let others: Vec<_> =
        live.entries().map(|(key, _)| key).filter(|key| !["name", "url", "token"].contains(key)).collect();
    if !others.is_empty() {
        let lead = format!("taking {output} over removes its other keys. Add them again if they are needed");
        plan::warning("KeysRemoved", format!("{lead}: {}", others.join(", ")));
    }
    Ok(())
}

impl Source {
    /// The value, or why there is none yet.
    fn resolve(&self, field: &str, own_namespace: &str, output: &Ref) -> Result<Result<Vec<u8>, String>> {
        if !self.value.is_empty() {
            return Ok(Ok(self.value.clone().into_bytes()));
        }
        if self.secret_ref.is_empty() {
            let cause = if self.key.is_empty() {
                "set value, or secretRef and key"
            } else {
                "key is set without secretRef: add it"
            };
            return Ok(Err(cause.into()));
        }
        let refuse = |cause: &str| Err(invalid("InvalidReference", format!("spec.{field}.secretRef {cause}")));
        let (namespace, name) = self.secret_ref.rsplit_once('/').unwrap_or((own_namespace, &self.secret_ref));
        // Not quoted: someone may have put the token itself there.
        if !names::is_dns_label(namespace) || !names::is_object_name(name) {
            return refuse("is not a Secret's name: write it as SECRET or NAMESPACE/SECRET");
        }
        let source = Kind::SECRET.named(name).in_namespace(namespace);
        if source == *output {
            return refuse("names this connection's own output: use another Secret");
        }
        if self.key.is_empty() {
            return Ok(Err(format!("no key of {source} is named: set key")));
        }
        Ok(secret::read_key(&source, &self.key)?.map(|found| found.bytes).map_err(|missing| missing.to_string()))
    }
}

tenon_sdk::export!(AuthentikSecret);
