//! Every setting that shapes the auth server, read and checked before anything is written.

use tenon_sdk::prelude::*;
use tenon_sdk::{duration, names};

use crate::settings::Settings;
use crate::uri::Uri;
use crate::values::{self, Map};
use crate::warnings;

const CONTAINER: &str = "deployments.auth.containers.auth";

pub struct Options {
    /// The image without its tag.
    pub repository: String,
    pub pull_secrets: Vec<String>,
    pub service_account: Option<String>,
    /// Variables and their values.
    pub pool: Vec<(&'static str, String)>,
    pub replicas: Option<i32>,
    pub resources: Value,
    pub run_as: RunAs,
    /// The one limit of a PodDisruptionBudget's spec.
    pub budget: Option<(&'static str, Value)>,
    pub collectors: Vec<Collector>,
    pub resource_attributes: Map,
    pub logs_json: bool,
    pub service_annotations: Map,
    pub base_url: Option<String>,
    pub issuers: Option<String>,
    /// In seconds. Retries do not bound a pod that never starts.
    pub migration_deadline: i64,
}

#[derive(Clone, Copy, Default)]
pub struct RunAs {
    pub user: Option<User>,
    pub group: Option<i32>,
}

impl RunAs {
    /// Takes what is not set from `other`.
    pub fn or(self, other: Self) -> Self {
        Self { user: self.user.or(other.user), group: self.group.or(other.group) }
    }
}

#[derive(Clone, Copy)]
pub enum User {
    Id(i32),
    /// The pod names none, so that the cluster can assign one, as OpenShift does.
    Auto,
}

/// Where one OpenTelemetry signal goes.
pub struct Collector {
    pub signal: &'static str,
    pub is_insecure: bool,
    pub uri: Uri,
    /// The setting as it was written.
    pub url: String,
}

impl Options {
    pub fn read(settings: &Settings) -> Result<Self> {
        let endpoint = settings.parse(r#"registries."ghcr.io".endpoint"#, endpoint)?;
        let (registry, pull_secrets) = endpoint.unwrap_or_else(|| ("ghcr.io".into(), Vec::new()));
        let path = settings.parse(r#"registries."ghcr.io".images.formancehq/auth.rewrite"#, image_part)?;

        let (mut collectors, mut resource_attributes) = (Vec::new(), Map::new());
        for signal in ["traces", "metrics"] {
            let read = |text: &str| Ok((Uri::parse(text)?, text.trim().to_owned()));
            if let Some((mut uri, url)) = settings.parse(&format!("opentelemetry.{signal}.dsn"), read)? {
                collectors.push(Collector { signal, is_insecure: uri.take_flag("insecure"), uri, url });
                let attributes = settings.parse(&format!("opentelemetry.{signal}.resource-attributes"), values::map)?;
                resource_attributes.extend(attributes.unwrap_or_default());
            }
        }
        let requirement = |name| format!("{CONTAINER}.resource-requirements.{name}");
        let claims = |text| values::list(text).iter().map(|name| json!({"name": name})).collect::<Vec<_>>();
        Ok(Self {
            repository: format!("{registry}/{}", path.as_deref().unwrap_or("formancehq/auth")),
            pull_secrets,
            service_account: settings.parse("aws.service-account", object_name)?,
            pool: settings.parse("modules.auth.database.connection-pool", pool)?.unwrap_or_default(),
            replicas: settings.parse("deployments.auth.replicas", |text| count("the value", text))?,
            resources: json!({
                "limits": settings.parse(&requirement("limits"), quantities)?,
                "requests": settings.parse(&requirement("requests"), quantities)?,
                "claims": settings.text(&requirement("claims")).map(claims),
            }),
            run_as: settings.parse(&format!("{CONTAINER}.run-as"), run_as)?.unwrap_or_default(),
            budget: settings.parse("deployments.auth.pod-disruption-budget", budget)?.flatten(),
            collectors,
            resource_attributes,
            logs_json: settings.is_true("logging.json"),
            service_annotations: settings.parse("services.auth.annotations", annotations)?.unwrap_or_default(),
            base_url: settings.parse("auth.base-url", base_url)?,
            issuers: settings.text("auth.issuers").map(str::to_owned),
            migration_deadline: settings.parse("auth.migration-deadline", seconds)?.unwrap_or(3600),
        })
    }
}

/// The values of the known fields. Others are only warned of, since settings are shared with Formance's other modules.
fn fields<const N: usize>(text: &str, known: [&str; N]) -> Result<[Option<String>; N], String> {
    let mut map = values::map(text)?;
    let found = known.map(|field| map.remove(field).filter(|value| !value.is_empty()));
    for field in map.keys() {
        warnings::emit("UnknownField", format!("a setting's field {field:?} is ignored: use {}", known.join(", ")));
    }
    Ok(found)
}

pub fn count(what: &str, text: &str) -> Result<i32, String> {
    values::count(text).ok_or_else(|| format!("{what} is not a count: use a whole number from 0 to {}", i32::MAX))
}

fn seconds(text: &str) -> Result<i64, String> {
    let seconds = duration::nanoseconds(text.trim()).map(|nanoseconds| nanoseconds / 1_000_000_000);
    seconds.filter(|seconds| *seconds > 0).ok_or_else(|| "this is not a second or more: write it as 90m or 2h".into())
}

pub fn object_name(text: &str) -> Result<String, String> {
    let refuse = || format!("{text:?} is not an object's name: use a-z, 0-9, '-' and '.'");
    names::is_object_name(text.trim()).then(|| text.trim().into()).ok_or_else(refuse)
}

fn image_part(text: &str) -> Result<String, String> {
    let part = text.trim().trim_end_matches('/');
    let is_allowed = |character: char| character.is_ascii_alphanumeric() || "-._:/[]".contains(character);
    if part.is_empty() || part.contains("//") || !part.chars().all(is_allowed) {
        return Err("this cannot be part of an image's name: give a host or a path, with no scheme or login".into());
    }
    Ok(part.into())
}

/// Reads `mirror.example?pullSecret=NAME` into the registry and its pull secrets.
fn endpoint(text: &str) -> Result<(String, Vec<String>), String> {
    let (registry, parameters) = text.split_once('?').unwrap_or((text, ""));
    let pull_secret = |parameter: &str| {
        object_name(parameter.trim().strip_prefix("pullSecret=").ok_or("a parameter is unknown: use pullSecret=NAME")?)
    };
    let pull_secrets = parameters.split([',', '&']).filter(|parameter| !parameter.is_empty()).map(pull_secret);
    let mut pull_secrets = pull_secrets.collect::<Result<Vec<_>, _>>()?;
    pull_secrets.sort();
    pull_secrets.dedup();
    Ok((image_part(registry)?, pull_secrets))
}

fn pool(text: &str) -> Result<Vec<(&'static str, String)>, String> {
    let [idle, idle_time, open, mut lifetime] =
        fields(text, ["max-idle", "max-idle-time", "max-open", "max-lifetime"])?;
    // Release 0.1.0 ignored this field, so a bad value must not fail the trial of this module.
    if lifetime.take_if(|time| duration::nanoseconds(time).is_none()).is_some() {
        warnings::emit("IgnoredSetting", "the connection pool's max-lifetime is not a duration: write it as 30m or 1h");
    }
    if idle_time.as_deref().is_some_and(|time| duration::nanoseconds(time).is_none()) {
        return Err("max-idle-time is not a duration: write it as 90s or 1m30s".into());
    }
    let number = |what, text: Option<String>| text.map(|text| count(what, &text).map(|it| it.to_string())).transpose();
    let variables = [
        ("POSTGRES_MAX_IDLE_CONNS", number("max-idle", idle)?),
        ("POSTGRES_CONN_MAX_IDLE_TIME", idle_time),
        ("POSTGRES_MAX_OPEN_CONNS", number("max-open", open)?),
        ("POSTGRES_CONN_MAX_LIFETIME", lifetime),
    ];
    Ok(variables.into_iter().filter_map(|(variable, value)| Some((variable, value?))).collect())
}

fn quantities(text: &str) -> Result<Map, String> {
    let map = values::map(text)?;
    match map.iter().find(|(_, quantity)| !values::is_quantity(quantity)) {
        Some((resource, _)) => Err(format!("{resource} is not a quantity: write it as 500m, 2 or 256Mi")),
        None => Ok(map),
    }
}

pub fn run_as(text: &str) -> Result<RunAs, String> {
    let [user, group] = fields(text, ["user", "group"])?;
    let user = match user.as_deref() {
        None => None,
        Some("auto") => Some(User::Auto),
        Some(text) => match count("user", text).map_err(|cause| format!("{cause}, or auto"))? {
            0 => return Err("user 0 is root, which the pods may not run as: use another".into()),
            id => Some(User::Id(id)),
        },
    };
    Ok(RunAs { user, group: group.map(|group| count("group", &group)).transpose()? })
}

fn budget(text: &str) -> Result<Option<(&'static str, Value)>, String> {
    let (field, limit) = match fields(text, ["minAvailable", "maxUnavailable"])? {
        [Some(_), Some(_)] => return Err("minAvailable and maxUnavailable exclude each other: keep one".into()),
        [Some(limit), None] => ("minAvailable", limit),
        [None, Some(limit)] => ("maxUnavailable", limit),
        [None, None] => return Ok(None),
    };
    let percentage = limit.strip_suffix('%').and_then(values::count).filter(|percent| *percent <= 100);
    let limit = percentage.map(|percent| json!(format!("{percent}%"))).or(values::count(&limit).map(Value::from));
    Ok(Some((field, limit.ok_or_else(|| format!("{field} is malformed: write it as 1 or 50%"))?)))
}

pub fn annotations(text: &str) -> Result<Map, String> {
    let map = values::map(text)?;
    match map.keys().find(|key| !names::is_annotation_key(key)) {
        Some(key) => Err(format!("{key:?} is not an annotation's key: write it as example.com/name")),
        None => Ok(map),
    }
}

fn base_url(text: &str) -> Result<String, String> {
    let uri = Uri::parse(text)?;
    if !["http", "https"].contains(&uri.scheme.as_str()) || uri.login.is_some() || text.contains(['?', '#']) {
        return Err("this cannot be a token's issuer: write it as https://HOST/PATH, with no login or query".into());
    }
    Ok(text.trim().into())
}
