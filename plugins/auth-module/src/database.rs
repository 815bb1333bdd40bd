//! Both sides of the Database: the controller that resolves it, and the Auth that asks for it and reads it.
//!
//! They meet only in its status, so another controller can take the first part.

use tenon_sdk::plan::Options;
use tenon_sdk::prelude::*;
use tenon_sdk::secret::Missing;

use crate::kinds::{self, Database, DatabaseStatus};
use crate::postgres::{Connection, Server};
use crate::secrets::{self, SecretValue};
use crate::settings::Settings;
use crate::site::Site;
use crate::uri::{self, Login};
use crate::workload;

const SETTING: &str = "postgres.auth.uri";
/// Takes the login out of the setting, so that `status.uri` can name a Secret instead.
const SECRET: &str = "auth-postgres-credentials";

pub fn reconcile(database: &Database) -> Result<Outcome> {
    if database.spec.service != workload::NAME {
        let advice = "take the label app.kubernetes.io/name=auth off it";
        return Err(invalid("OtherService", format!("this plugin resolves only the service auth: {advice}")));
    }
    let site = Site::find(&database.spec.stack).or_else(not_ready)?;
    site.require_not_skipped()?;
    // A copy has the label too, and would compete with the stack's own Database for the Secret.
    if database.name() != site.module_name() {
        let advice = "take the label app.kubernetes.io/name=auth off this one";
        return Err(waiting("Conflict", format!("the stack's Database is {}: {advice}", site.module_name())));
    }
    plan::owned_by(&site.stack.reference());
    resolve(&site, database.status.as_ref()).or_else(not_ready)
}

fn not_ready<T>(error: tenon_sdk::Error) -> Result<T> {
    plan::set_status(&json!({"ready": false, "info": error.message()}))?;
    Err(error)
}

fn resolve(site: &Site, status: Option<&DatabaseStatus>) -> Result<Outcome> {
    let unset =
        || waiting("MissingSetting", format!("{SETTING} is not set for the stack: add a Settings with that key"));
    let mut server = Settings::read(site.name())?.parse(SETTING, Server::parse)?.ok_or_else(unset)?;
    let address = server.address();
    let before = status.and_then(|status| Server::parse(&status.uri).ok()).map(|server| server.address());
    if let Some(before) = before.filter(|before| *before != address) {
        // Formance's operator refused this move, so the data is still on the old server.
        if status.is_some_and(|status| status.out_of_sync) {
            let advice = "set it back, or delete this Database to move";
            return Err(invalid(
                "OutOfSync",
                format!("the data is on {before}, but {SETTING} names {address}: {advice}"),
            ));
        }
        plan::warning("DatabaseMoved", format!("the server is now {address}: no data is copied from {before}"));
    }
    if let Some(Login { username, password }) = server.login.take() {
        site.plan_namespace()?;
        plan::apply(&site.secret(SECRET, [("username", username), ("password", password), ("server", address)]))?;
        server.secret = Some(SECRET.into());
    }
    let (uri, name) = (server.public_uri(), site.module_name());
    plan::set_status(&json!({"ready": true, "info": "Up to date", "uri": uri, "database": name, "outOfSync": false}))?;
    Ok(Outcome::ready())
}

pub fn read(site: &Site) -> Result<Option<Database>> {
    cluster::get(&kinds::DATABASE.named(site.module_name()))
}

pub fn plan(site: &Site, is_debug: bool, annotations: &Value) -> Result<()> {
    let database = json!({
        "apiVersion": kinds::DATABASE.api_version(),
        "kind": kinds::DATABASE.kind(),
        "metadata": {"name": site.module_name(), "labels": workload::labels(), "annotations": annotations},
        "spec": {"stack": site.name(), "service": workload::NAME, "debug": is_debug},
    });
    plan::apply_with(&database, Options::new().retain())
}

/// Waits until the Database is ready and its credentials are there.
pub fn connect(site: &Site, database: Option<&Database>) -> Result<Connection> {
    let connection = read_connection(site, database.and_then(|database| database.status.as_ref()));
    match &connection {
        Ok(_) => plan::set_condition("DatabaseReady", true, "Ready", "database is ok"),
        Err(error) => plan::set_condition("DatabaseReady", false, error.reason(), error.message()),
    }
    connection
}

fn pending(cause: &str) -> tenon_sdk::Error {
    waiting("DatabaseNotReady", format!("database is not ready: {cause}"))
}

fn read_connection(site: &Site, status: Option<&DatabaseStatus>) -> Result<Connection> {
    let Some(status) = status.filter(|status| status.ready) else {
        let complaint = status.map(|status| status.info.as_str()).filter(|info| !info.is_empty());
        return Err(pending(complaint.unwrap_or("database creation pending")));
    };
    let server = Server::parse(&status.uri).map_err(|cause| pending(&format!("its status.uri: {cause}")))?;
    if status.database.is_empty() {
        return Err(pending("its status.database is empty: have its controller set it"));
    }
    let credentials = match (&server.login, &server.secret) {
        (Some(login), _) => Some([&login.username, &login.password].map(SecretValue::inline)),
        (None, Some(name)) => Some(read_credentials(site, name, &server)?),
        (None, None) => None,
    };
    Ok(Connection { server, database: status.database.clone(), credentials })
}

fn read_credentials(site: &Site, name: &str, server: &Server) -> Result<[SecretValue; 2]> {
    let read = |key| match SecretValue::find(site, name, key)? {
        Err(Missing::Empty { .. }) if key == "password" => Ok(SecretValue::at(name, key, "")),
        found => found.map_err(|missing| secrets::wait_for("the database's login", &missing)),
    };
    let credentials = [read("username")?, read("password")?];
    if name != SECRET {
        // Formance's operator pastes the values into the URI as they are, so its users had to store them escaped.
        if server.secret_is_escaped.is_none() && credentials.iter().any(|value| uri::has_escape(&value.text)) {
            let advice = format!("add secretIsEscaped=true to {SETTING} if it is, or secretIsEscaped=false if not");
            let secret = site.object(&Kind::SECRET, name);
            plan::warning(
                "LoginLooksEscaped",
                format!("the login in {secret} looks escaped for a URI, but is taken literally: {advice}"),
            );
        }
        return Ok(credentials);
    }
    // That Secret is written a moment before the status, and one server's password must not go to another.
    if read("server")?.text != server.address() {
        return Err(pending("it is moving to another server"));
    }
    // Copied, because it follows the setting at once, while old pods must keep their login until the migration ends.
    Ok(credentials.map(|value| SecretValue::inline(value.text)))
}
