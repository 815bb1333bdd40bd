//! The stack's AuthClients, checked one by one and against each other.

use std::collections::BTreeMap;

use tenon_sdk::cluster::Scope;
use tenon_sdk::prelude::*;

use crate::kinds::{self, AuthClient};
use crate::references::References;
use crate::secrets::{SecretValue, Source};
use crate::site::Site;

pub const VARIABLE_PREFIX: &str = "AUTH_CLIENT_SECRET_";

pub struct Client<'a, Secret = SecretValue> {
    pub object: &'a AuthClient,
    pub secret: Option<Secret>,
}

impl<Secret> Client<'_, Secret> {
    /// The variable that holds its secret.
    pub fn variable(&self) -> String {
        format!("{VARIABLE_PREFIX}{}", self.object.name().to_ascii_uppercase().replace(['-', '.'], "_"))
    }
}

/// In the order of their names.
pub fn list(site: &Site) -> Result<Vec<AuthClient>> {
    let mut clients = cluster::list::<AuthClient>(&kinds::AUTH_CLIENT, Scope::All, "")?;
    clients.retain(|client| client.spec.stack == site.name());
    Ok(clients)
}

pub fn check(objects: &[AuthClient]) -> Result<Vec<Client<'_, Source<'_>>>> {
    let (mut ids, mut variables, mut clients) = (BTreeMap::new(), BTreeMap::new(), Vec::new());
    for object in objects {
        let (name, spec) = (object.name(), &object.spec);
        let refuse = |cause: String| invalid("InvalidClient", cause);
        let field = format!("AuthClient {name}: spec.secret");
        let secret = Source::of(&field, &spec.secret, spec.secret_from_secret.as_ref()).map_err(refuse)?;
        let client = Client { object, secret };
        let problem = if spec.id.is_empty() {
            "has an empty spec.id: set it".into()
        } else if let Some(other) = ids.insert(&spec.id, name) {
            format!("has the same id as AuthClient {other}: change one")
        } else if client.secret.is_none() && !spec.public {
            "is private and has no secret: set secret or secretFromSecret, or public: true".into()
        } else if let Some(other) = client.secret.as_ref().and_then(|_| variables.insert(client.variable(), name)) {
            format!("and AuthClient {other} both need the variable {}: rename one", client.variable())
        } else {
            clients.push(client);
            continue;
        };
        return Err(refuse(format!("AuthClient {name} {problem}")));
    }
    Ok(clients)
}

pub fn read_secrets<'a>(references: &References, clients: &[Client<'a, Source>]) -> Result<Vec<Client<'a>>> {
    let read = |client: &Client<'a, Source>| {
        Ok(Client {
            object: client.object,
            secret: client.secret.as_ref().map(|it| it.require(references)).transpose()?,
        })
    };
    clients.iter().map(read).collect()
}
