//! The conformance plugin in Rust.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, RandomState};
use std::time::Duration;

use serde::Deserialize;
use tenon_sdk::cluster::Scope;
use tenon_sdk::http::{self, Endpoint, Receipt};
use tenon_sdk::plan::Options;
use tenon_sdk::prelude::*;
use tenon_sdk::{hash, names, random};

const API: Endpoint = Endpoint::new("api");

#[derive(Default, Deserialize)]
#[serde(default)]
struct Spec {
    part: String,
    text: String,
    number: i64,
}

#[derive(Deserialize)]
struct Config {
    colour: String,
}

#[derive(Deserialize)]
struct ConfigMap {
    data: BTreeMap<String, String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Item {
    id: u64,
    name: String,
    token: String,
    next: Option<String>,
}

fn config_map(name: &str, data: Value) -> Value {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": data})
}

fn named(name: &str) -> Ref {
    Kind::CONFIG_MAP.named(name)
}

fn token() -> Result<Option<String>> {
    let secret = cluster::get::<Secret>(&Kind::SECRET.named("token").in_namespace("vault"))?;
    Ok(secret.and_then(|secret| secret.text("key")))
}

fn names_of(items: &[Item]) -> String {
    items.iter().map(|item| item.name.as_str()).collect::<Vec<_>>().join(" ")
}

fn read(config: Config) -> Result<Outcome> {
    let Some(token) = token()? else {
        plan::apply(&config_map("so-far", json!({})))?;
        return Err(waiting("NoToken", "create it"));
    };
    let listed = cluster::list::<Object>(&Kind::SECRET, Scope::All, "tier=gold")?;
    let listed = listed.iter().map(Object::name).collect::<Vec<_>>().join(" ");
    let served = [Kind::SECRET, Kind::new("example.com/v1", "Nothing")].map(|it| cluster::serves(&it).to_string());
    let seen = json!({"token": token, "listed": listed, "served": served.join(" "), "config": config.colour});
    plan::apply(&config_map("seen", seen))?;
    Ok(Outcome::ready_because("Seen", "all is read"))
}

fn write() -> Result<Outcome> {
    plan::keep(&named("so-far"));
    plan::apply_with(&config_map("retained", json!({})), Options::new().retain())?;
    plan::apply_with(&config_map("theirs", json!({"by": "plugin"})), Options::new().if_absent())?;
    let mut held = config_map("held", json!({}));
    held["metadata"]["finalizers"] = json!(["example.com/x"]);
    plan::apply_with(&held, Options::new().verbatim())?;
    plan::barrier();
    plan::patch(&named("patched"), &json!({"data": {"by": "plugin"}}))?;
    plan::delete(&named("doomed"));
    plan::owned_by(&named("owner"));
    for (kind, status) in [("Yes", Some(true)), ("No", Some(false)), ("Maybe", None)] {
        plan::set_condition(kind, status, "Stated", "");
    }
    plan::event("Fine", "a Normal one");
    plan::warning("Odd", "a Warning");
    Ok(Outcome::progressing("Writing", "not yet"))
}

fn draw() -> Result<Outcome> {
    let day = tenon_sdk::now().strftime("%F").to_string();
    let mut data = cluster::get::<ConfigMap>(&named("drawn"))?.map(|drawn| drawn.data).unwrap_or_default();
    if data.get("day") != Some(&day) {
        let fresh = [("random", RandomState::new().hash_one(0).to_string()), ("password", random::password(300)?)];
        let repeated = fresh.iter().filter(|(key, value)| data.get(*key) == Some(value)).map(|(key, _)| *key).collect();
        let notes = [("day", day), ("length", fresh[1].1.len().to_string()), ("repeated", repeated)];
        data = fresh.into_iter().chain(notes).map(|(key, value)| (key.into(), value)).collect();
    }
    let mut drawn = config_map("drawn", json!(data));
    drawn["immutable"] = true.into();
    plan::apply_with(&drawn, Options::new().recreate())?;
    plan::requeue_after(Duration::from_hours(24));
    Ok(Outcome::ready())
}

fn call_out() -> Result<Outcome> {
    if API.get(http::path(["orgs", "a b"])).read_json::<Value>()?.is_none() {
        API.post("/orgs").json(&json!({"name": "a b"}))?.accept(409).send();
    }
    let apps: Vec<Item> = API.get("/apps").query("q", "é&").max_age(Duration::from_mins(1)).read_pages()?;
    let receipt = Kind::SECRET.named("receipt");
    match API.post("/apps").json(&json!({"name": "mine"}))?.send_once(&receipt)? {
        Receipt::Pending => Err(waiting("Creating", "pending")),
        Receipt::Unknown => {
            for app in apps.iter().filter(|app| app.name == "mine") {
                API.delete(http::path(["apps", &app.id.to_string()])).send();
            }
            plan::barrier();
            plan::delete(&receipt);
            Err(waiting("Creating", "unknown"))
        }
        Receipt::Answered(response) => {
            let token = response.json::<Item>()?.token;
            plan::apply(&config_map("app", json!({"token": token, "names": names_of(&apps)})))?;
            Ok(Outcome::ready())
        }
    }
}

fn pages() -> Result<Outcome> {
    let found = API.get("/log").query("size", 1).read_pages_by("after", |page: &Item| page.next.clone())?;
    let closed = API.get("/closed").header("X-Asker", "me").accept(403).read();
    let entry = closed.header("x-entry").unwrap_or_default();
    Ok(Outcome::ready_because("Read", format!("{} {} {entry}", names_of(&found), closed.status)))
}

fn copy(exercise: &Object<Spec>) -> Result<Outcome> {
    let Spec { text, number, .. } = &exercise.spec;
    let live = cluster::get::<Object>(&Kind::SECRET.named("copy"))?;
    plan::apply(&Secret::manifest("copy", [("text", text)]))?;
    let is_child = live.is_some_and(|live| {
        live.metadata.is_child_as(&Kind::SECRET, exercise) && !exercise.metadata.is_child_of(&live)
    });
    let (label, hash) = (names::safe_label(text), hash::content_hash([text]));
    plan::set_status(&json!({"number": number, "label": label, "hash": hash, "isChild": is_child}))?;
    Ok(Outcome::ready_because("Copied", text))
}

fn count() -> Result<Outcome> {
    let (listed, mut size) = (cluster::list::<Object>(&Kind::CONFIG_MAP, Scope::Own, "")?, 0);
    for one in &listed {
        size += cluster::get::<ConfigMap>(&one.reference())?.map_or(0, |again| again.data["text"].len());
    }
    Ok(Outcome::ready_because("Counted", format!("{} {size}", listed.len())))
}

struct Conformance;

impl Plugin for Conformance {
    type Object = Object<Spec>;
    type Config = Config;

    fn reconcile(exercise: Object<Spec>, config: Config) -> Result<Outcome> {
        match exercise.spec.part.as_str() {
            "read" => read(config),
            "write" => write(),
            "draw" => draw(),
            "http" => call_out(),
            "pages" => pages(),
            "copy" => copy(&exercise),
            "count" => count(),
            "crash" => panic!("{}", token()?.unwrap_or_default()),
            part => {
                plan::apply(&config_map("unwritten", json!({})))?;
                Err(if part == "fail" {
                    failed("OnPurpose", "try again")
                } else {
                    invalid("NoSuchPart", "name another")
                })
            }
        }
    }

    fn finalize(exercise: Object<Spec>, _: Config) -> Result<Outcome> {
        plan::apply_with(&config_map("farewell", json!({"to": exercise.name()})), Options::new().retain())?;
        Ok(Outcome::ready())
    }
}

tenon_sdk::export!(Conformance);
