//! Copies a secret from Vault's KV store into a Kubernetes Secret, and follows it.

use std::collections::BTreeMap;

use serde::Deserialize;
use tenon_sdk::http::{self, Endpoint};
use tenon_sdk::prelude::*;

const VAULT: Endpoint = Endpoint::new("vault");

#[derive(Deserialize)]
struct Spec {
    path: String,
}

/// The parts of Vault's reply that are used. The rest, such as `request_id`, differs every time.
#[derive(Deserialize)]
struct Reply {
    data: Version,
}

#[derive(Deserialize)]
struct Version {
    data: BTreeMap<String, Value>,
}

struct VaultSecret;

impl Plugin for VaultSecret {
    type Object = Object<Spec>;
    type Config = NoConfig;

    fn reconcile(wanted: Object<Spec>, _: NoConfig) -> Result<Outcome> {
        // Each namespace has a folder of its own in Vault, so that nobody can ask for another's secrets.
        let path = http::path([wanted.namespace()].into_iter().chain(wanted.spec.path.split('/')));
        // A sealed or stopped Vault ends the call here. Neither that nor an `Err` prunes, so the Secret stays as it is.
        let Some(Reply { data: version }) = VAULT.get(&path).read_json()? else {
            return Err(waiting("NotInVault", format!("Vault has no secret at {path}: create it")));
        };
        let text = |value: Value| value.as_str().map_or_else(|| value.to_string(), Into::into);
        plan::apply(&Secret::manifest(wanted.name(), version.data.into_iter().map(|(key, value)| (key, text(value)))))?;
        Ok(Outcome::ready())
    }
}

tenon_sdk::export!(VaultSecret);
