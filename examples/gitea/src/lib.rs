//! Keeps organisations, repositories and OAuth applications in Gitea as custom resources say.

use serde::Deserialize;
use tenon_sdk::http::{self, Endpoint, Receipt};
use tenon_sdk::prelude::*;

const GITEA: Endpoint = Endpoint::new("gitea");
const APPLICATIONS: &str = "/user/applications/oauth2";

/// The fields of all three kinds. Each CRD lets through only its own.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    organization: String,
    name: String,
    description: String,
    private: bool,
    redirect_uris: Vec<String>,
}

struct Gitea;

impl Plugin for Gitea {
    type Object = Object<Spec>;
    type Config = NoConfig;

    fn reconcile(object: Object<Spec>, _: NoConfig) -> Result<Outcome> {
        let Spec { organization, name, description, private, .. } = &object.spec;
        match object.kind.as_str() {
            "Organization" => {
                let settings =
                    json!({"description": description, "visibility": if *private { "private" } else { "public" }});
                ensure(&path_of(&object), "/orgs", ("username", object.name()), settings)
            }
            "Repository" => {
                // This read has the Repository run again as soon as its Organization is ready.
                cluster::exists(&Kind::new("gitea.examples.tenon.dev/v1", "Organization").named(organization));
                if find(&http::path(["orgs", organization]))?.is_none() {
                    return Err(waiting(
                        "NoOrganization",
                        format!("Gitea has no organisation {organization}: create it"),
                    ));
                }
                let settings = json!({"description": description, "private": private});
                ensure(&path_of(&object), &http::path(["orgs", organization, "repos"]), ("name", name), settings)
            }
            _ => reconcile_application(&object),
        }
    }

    fn finalize(object: Object<Spec>, _: NoConfig) -> Result<Outcome> {
        if object.kind == "OAuthApplication" {
            applications_of(&object)?.iter().for_each(revoke);
        } else if find(&path_of(&object))?.is_some() {
            GITEA.delete(path_of(&object)).accept(404).send();
        }
        Ok(Outcome::ready())
    }
}

fn path_of(object: &Object<Spec>) -> String {
    match object.kind.as_str() {
        "Organization" => http::path(["orgs", object.name()]),
        _ => http::path(["repos", &object.spec.organization, &object.spec.name]),
    }
}

/// Gitea redirects from the old name of a thing that someone has renamed. That thing is no longer the resource's.
fn find(path: &str) -> Result<Option<Value>> {
    let request = GITEA.get(path);
    if matches!(request.read().status, 301 | 307) { Ok(None) } else { request.read_json() }
}

/// Creates or corrects a thing that has a unique name. Sending that twice does no harm, so it needs no receipt.
fn ensure(path: &str, collection: &str, (key, name): (&str, &str), mut settings: Value) -> Result<Outcome> {
    match find(path)? {
        None => {
            settings[key] = name.into();
            GITEA.post(collection).json(&settings)?.send();
        }
        Some(live) if !has(&live, &settings) => GITEA.patch(path).json(&settings)?.send(),
        Some(_) => {}
    }
    Ok(Outcome::ready())
}

fn has(live: &Value, settings: &Value) -> bool {
    settings.as_object().into_iter().flatten().all(|(key, value)| live[key] == *value)
}

/// Gitea makes a second application for a second `POST`, and shows a client secret only in the reply to a `POST` or a
/// `PATCH`. So both are sent once, with a receipt, and the secret is copied from there.
fn reconcile_application(object: &Object<Spec>) -> Result<Outcome> {
    let settings =
        json!({"name": name_in_gitea(object), "redirect_uris": object.spec.redirect_uris, "confidential_client": true});
    let found = applications_of(object)?;
    found.iter().skip(1).for_each(revoke);
    let live = found.first();
    plan::set_status(&json!({"clientId": live.map(|live| &live["client_id"])}))?;

    let request = match live {
        Some(live) => GITEA.patch(format!("{APPLICATIONS}/{}", live["id"])),
        None => GITEA.post(APPLICATIONS),
    };
    let receipt = Kind::SECRET.named(format!("{}-receipt", object.name()));
    match request.json(&settings)?.send_once(&receipt)? {
        Receipt::Pending => {}
        Receipt::Answered(reply) => {
            let reply: Value = reply.json()?;
            if live.is_some_and(|live| live["id"] == reply["id"] && has(live, &settings)) {
                let data = ["client_id", "client_secret"].map(|key| (key, reply[key].as_str().unwrap_or_default()));
                plan::apply(&Secret::manifest(object.name(), data))?;
                return Ok(Outcome::ready());
            }
            plan::delete(&receipt);
        }
        // The next call finds the application if the lost request made one, and asks for a new secret.
        Receipt::Unknown => plan::delete(&receipt),
    }
    plan::keep(&Kind::SECRET.named(object.name()));
    Ok(Outcome::progressing("AwaitingSecret", "Gitea is being asked for a client secret"))
}

fn name_in_gitea(object: &Object<Spec>) -> String {
    format!("{}/{}", object.namespace(), object.name())
}

/// The object's applications, oldest first. One that was renamed in Gitea is known by the id in the status, unless its
/// name is another object's.
fn applications_of(object: &Object<Spec>) -> Result<Vec<Value>> {
    let known = object.status.as_ref().and_then(|status| status.get("clientId"));
    let mut all: Vec<Value> = GITEA.get(APPLICATIONS).query("limit", 50).read_pages()?;
    let is_unclaimed = |one: &Value| one["name"].as_str().is_some_and(|name| !name.contains('/'));
    all.retain(|one| one["name"] == name_in_gitea(object) || (Some(&one["client_id"]) == known && is_unclaimed(one)));
    all.sort_by_key(|one| one["id"].as_i64());
    all.dedup();
    Ok(all)
}

fn revoke(application: &Value) {
    GITEA.delete(format!("{APPLICATIONS}/{}", application["id"])).accept(404).send();
}

tenon_sdk::export!(Gitea);
