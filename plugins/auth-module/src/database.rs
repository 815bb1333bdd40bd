//! Both sides of the Database: the controller that resolves it, and the Auth that asks for it and reads it.
//!
//! They meet only in its status, so another controller can take the first part.

use tenon_sdk::plan::Options;
use tenon_sdk::prelude::*;
use tenon_sdk::secret::Missing;

use crate::kinds::{self, Database, DatabaseStatus};
use crate::naming::{self, CREDENTIALS_SECRET as SECRET};
use crate::postgres::{Connection, Server};
use crate::references::References;
use crate::secrets::SecretValue;
use crate::settings::Settings;
use crate::site::Site;
use crate::uri::{self, Login};
use crate::{finalizers, warnings};

const SETTING: &str = "postgres.auth.uri";
/// Names the one server that a Database which was taken over may move to.
const MOVE_SETTING: &str = "auth.move-database-to";
const OUT_OF_SYNC: &str = "OutOfSync";
const TAKEN_OVER_ANNOTATION: &str = "auth-module.tenon.dev/taken-over";

pub fn reconcile(database: &Database) -> Result<Outcome> {
    if database.spec.service != naming::SERVER {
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
    resolve(&site, database).or_else(not_ready)
}

fn not_ready<T>(error: tenon_sdk::Error) -> Result<T> {
    // A Database that is out of sync goes on serving from its old server.
    if error.reason() != OUT_OF_SYNC {
        plan::set_status(&json!({"ready": false, "info": error.message()}))?;
    }
    Err(error)
}

fn resolve(site: &Site, database: &Database) -> Result<Outcome> {
    let unset =
        || waiting("MissingSetting", format!("{SETTING} is not set for the stack: add a Settings with that key"));
    let settings = Settings::read(site.name())?;
    let wanted = settings.parse(SETTING, Server::parse)?.ok_or_else(unset)?;
    let address = wanted.address();
    let current = database.status.as_ref().and_then(|status| Server::parse(&status.uri).ok());
    if let Some(current) = current.filter(|current| current.address() != address) {
        let before = current.address();
        let is_asked_for = settings.text(MOVE_SETTING).is_some_and(|to| to.trim().eq_ignore_ascii_case(&address));
        if is_taken_over(database)? && !is_asked_for {
            let advice = format!("set it back, or set {MOVE_SETTING} to {address} to move there without the data");
            let message = format!("the data is on {before}, but {SETTING} names {address}: {advice}");
            publish(site, current, Some(&message))?;
            // This outcome prunes nothing, so the old server's login stays in its Secret.
            return Err(waiting(OUT_OF_SYNC, message));
        }
        warnings::emit("DatabaseMoved", format!("the server is now {address}: no data is copied from {before}"));
    }
    publish(site, wanted, None)?;
    Ok(Outcome::ready())
}

fn publish(site: &Site, mut server: Server, out_of_sync: Option<&str>) -> Result<()> {
    if let Some(Login { username, password }) = server.login.take() {
        site.plan_namespace()?;
        let data = [("username", username), ("password", password), ("server", server.address())];
        plan::apply(&site.secret(SECRET, data))?;
        server.secret = Some(SECRET.into());
    }
    plan::set_status(&json!({
        "ready": true,
        "info": out_of_sync.unwrap_or("Up to date"),
        "uri": server.public_uri(),
        "database": site.module_name(),
        "outOfSync": out_of_sync.is_some(),
    }))
}

/// Whether Formance's operator made the Database. Its users count on a changed setting never moving one.
fn is_taken_over(database: &Database) -> Result<bool> {
    let is_resolved = database.status.as_ref().is_some_and(|status| !status.uri.is_empty());
    // The plugin resolves only Databases that have its label.
    let is_resolved_by_another = is_resolved && database.metadata.label("app.kubernetes.io/name").is_none();
    Ok(is_resolved_by_another
        || database.metadata.annotation(TAKEN_OVER_ANNOTATION).is_some()
        || database.status.as_ref().is_some_and(|status| status.out_of_sync)
        || finalizers::is_on_database(database.name())?)
}

pub fn read(site: &Site) -> Result<Option<Database>> {
    cluster::get(&kinds::DATABASE.named(site.module_name()))
}

pub fn plan(site: &Site, live: Option<&Database>, is_debug: bool, mut annotations: Value) -> Result<()> {
    if live.map(is_taken_over).transpose()? == Some(true) {
        annotations[TAKEN_OVER_ANNOTATION] = "true".into();
    }
    let database = json!({
        "apiVersion": kinds::DATABASE.api_version(),
        "kind": kinds::DATABASE.kind(),
        "metadata": {"name": site.module_name(), "labels": naming::labels(), "annotations": annotations},
        "spec": {"stack": site.name(), "service": naming::SERVER, "debug": is_debug},
    });
    plan::apply_with(&database, Options::new().retain())
}

/// Waits until the Database is ready and its credentials are there.
pub fn connect(references: &References, database: Option<&Database>) -> Result<Connection> {
    let connection = read_connection(references, database.and_then(|database| database.status.as_ref()));
    match &connection {
        Ok(_) => plan::set_condition("DatabaseReady", true, "Ready", "database is ok"),
        Err(error) => plan::set_condition("DatabaseReady", false, error.reason(), error.message()),
    }
    connection
}

fn pending(cause: &str) -> tenon_sdk::Error {
    waiting("DatabaseNotReady", format!("database is not ready: {cause}"))
}

fn read_connection(references: &References, status: Option<&DatabaseStatus>) -> Result<Connection> {
    let Some(status) = status.filter(|status| status.ready) else {
        let complaint = status.map(|status| status.info.as_str()).filter(|info| !info.is_empty());
        return Err(pending(complaint.unwrap_or("database creation pending")));
    };
    let server = Server::parse(&status.uri).map_err(|cause| pending(&format!("its status.uri: {cause}")))?;
    if status.database.is_empty() {
        return Err(pending("its status.database is empty: have its controller set it"));
    }
    if status.out_of_sync {
        let advice = format!("see the Database {}", references.site.module_name());
        warnings::emit(
            OUT_OF_SYNC,
            format!("the database stays on {}, though {SETTING} names another server: {advice}", server.address()),
        );
    }
    let credentials = match (&server.login, &server.secret) {
        (Some(login), _) => Some([&login.username, &login.password].map(SecretValue::inline)),
        (None, Some(name)) => Some(read_credentials(references, name, &server)?),
        (None, None) => None,
    };
    Ok(Connection { server, database: status.database.clone(), credentials })
}

fn read_credentials(references: &References, name: &str, server: &Server) -> Result<[SecretValue; 2]> {
    let read = |key| match SecretValue::find_shared(references, name, key)? {
        Err(Missing::Empty { .. }) if key == "password" => Ok(SecretValue::at(name, key, "")),
        _ => SecretValue::require_shared(references, "the database's login", name, key),
    };
    let credentials = [read("username")?, read("password")?];
    if name != SECRET {
        // Formance's operator pastes the values into the URI as they are, so its users had to store them escaped.
        if server.secret_is_escaped.is_none() && credentials.iter().any(|value| uri::has_escape(&value.text)) {
            let advice = format!("add secretIsEscaped=true to {SETTING} if it is, or secretIsEscaped=false if not");
            let secret = references.site.object(&Kind::SECRET, name);
            warnings::emit(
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
