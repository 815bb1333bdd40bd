//! One pass over an AuthClient: its status, and the Secret from which its consumers read its id and secret.

use tenon_sdk::hash::content_hash;
use tenon_sdk::prelude::*;

use crate::kinds::{self, AuthClient};
use crate::references::labelling_advice;
use crate::secrets::{self, SecretValue, Source};
use crate::site::{self, Site};
use crate::{clients, naming};

pub fn reconcile(client: &AuthClient) -> Result<Outcome> {
    let site = Site::find(&client.spec.stack).or_else(not_ready)?;
    site.require_not_skipped()?;
    publish(client, &site).or_else(not_ready)
}

/// Never `invalid`, so that one bad client cannot fail the trial of a Plugin that begins to reconcile clients.
fn not_ready<T>(error: tenon_sdk::Error) -> Result<T> {
    plan::set_status(&json!({"ready": false, "info": error.message()}))?;
    Err(waiting(error.reason(), error.message()))
}

fn publish(client: &AuthClient, site: &Site) -> Result<Outcome> {
    let source = clients::check(std::slice::from_ref(client))?.pop().and_then(|checked| checked.secret);
    let name = format!("{}{}", naming::CLIENT_SECRET_PREFIX, client.name());
    if !tenon_sdk::names::is_object_name(&name) {
        return Err(invalid("InvalidClient", "the name is too long for its Secret: use up to 241 characters"));
    }
    site.plan_namespace()?;
    let hash = match source {
        Some(Source::Reference { field, selector }) => Some(hash_of(site, &field, &selector.name, &selector.key)?),
        _ => None,
    };

    let target = site.object(&Kind::SECRET, &name);
    // As in Formance's operator, a value from `secretFromSecret` is not repeated here.
    let secret = site.secret(&name, [("id", &client.spec.id), ("secret", &client.spec.secret)]);
    match cluster::metadata(&target)? {
        Some(live) if !live.is_child_as(&Kind::SECRET, client) && !site::is_handed_over(&live) => {
            if !live.controller().is_some_and(|owner| owner.refers_to(&kinds::AUTH_CLIENT, client.name())) {
                let advice = "delete it, or annotate it tenon.dev/adopt=auth-module to hand it over";
                return Err(waiting("Conflict", format!("someone else made {target}: {advice}")));
            }
            // Formance's operator made it. To adopt it would take a grant that could adopt any Secret.
            plan::patch(&target, &json!({"data": secret["data"]}))?;
        }
        _ => plan::apply(&secret)?,
    }
    plan::set_status(&json!({"ready": true, "info": "Up to date", "hash": hash}))?;
    Ok(Outcome::ready())
}

/// Changes with the value. The Secret's uid goes in too, so that a reader of the status cannot test guesses.
fn hash_of(site: &Site, field: &str, name: &str, key: &str) -> Result<String> {
    let advice = format!("{}, for the stack's Auth to copy", labelling_advice(site));
    let value =
        SecretValue::find(site, name, key)?.map_err(|missing| secrets::wait_for_shared(field, &missing, &advice))?;
    let uid = cluster::metadata(&site.object(&Kind::SECRET, name))?.unwrap_or_default().uid;
    Ok(content_hash([uid, value.text]))
}
