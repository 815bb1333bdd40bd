//! The settings that add to the server's pods, the migration's pod and the Service.

use tenon_sdk::prelude::*;
use tenon_sdk::{duration, names};

use crate::options::{self, RunAs};
use crate::settings::Settings;
use crate::values::{self, Map};

pub struct Extras {
    pub server: Pod,
    pub migration: Pod,
    pub migration_run_as: RunAs,
    pub migration_nodes: Option<Map>,
    pub is_spread: bool,
    /// How long the server goes on serving after it is told to stop.
    pub grace_period: Option<String>,
    pub termination_seconds: Option<i32>,
    pub has_semconv_names: bool,
    pub traffic_distribution: Option<String>,
    pub licence_secret: Option<String>,
}

/// What both kinds of pod can be given.
pub struct Pod {
    pub annotations: Map,
    pub variables: Map,
}

impl Extras {
    /// A bad value is `waiting` and not `invalid`. Release 0.1.0 ignored these keys, so a cluster may hold such a value,
    /// and it must not fail the trial of this module for every stack.
    pub fn read(settings: &Settings) -> Result<Self> {
        Self::parse(settings).map_err(|error| waiting(error.reason(), error.message()))
    }

    fn parse(settings: &Settings) -> Result<Self> {
        let termination = "deployments.auth.spec.template.spec.termination-grace-period-seconds";
        let migration_run_as = settings.parse("jobs.auth.containers.migrate.run-as", options::run_as)?;
        Ok(Self {
            server: Pod::read(settings, "deployments.auth", "auth")?,
            migration: Pod::read(settings, "jobs.auth", "migrate")?,
            migration_run_as: migration_run_as.unwrap_or_default(),
            migration_nodes: settings.parse("jobs.nodeSelector", labels)?,
            is_spread: settings.is_true("deployments.auth.topology-spread-constraints"),
            grace_period: settings.parse("modules.auth.grace-period", grace_period)?,
            termination_seconds: settings.parse(termination, |text| options::count("the value", text))?,
            has_semconv_names: settings.is_true("deployments.auth.semconv-metrics-names"),
            traffic_distribution: settings.parse("services.auth.traffic-distribution", traffic_distribution)?,
            licence_secret: settings.parse("auth.licence-secret", options::object_name)?,
        })
    }
}

impl Pod {
    fn read(settings: &Settings, workload: &str, container: &str) -> Result<Self> {
        let annotations = settings.parse(&format!("{workload}.spec.template.annotations"), options::annotations)?;
        let variables = settings.parse(&format!("{workload}.containers.{container}.env-vars"), variables)?;
        Ok(Self { annotations: annotations.unwrap_or_default(), variables: variables.unwrap_or_default() })
    }
}

fn variables(text: &str) -> Result<Map, String> {
    let map = values::map(text)?;
    let is_name = |name: &String| {
        !name.starts_with(|first: char| first.is_ascii_digit())
            && name.chars().all(|character| character.is_ascii_alphanumeric() || "_-.".contains(character))
    };
    // The message quotes no name, since it may be the rest of a password that has a comma in it.
    let advice = "use letters, digits and '_', and quote a value that holds a comma";
    map.keys().all(is_name).then_some(map).ok_or_else(|| format!("a variable's name is malformed: {advice}"))
}

fn labels(text: &str) -> Result<Map, String> {
    let map = values::map(text)?;
    match map.iter().find(|(key, value)| !names::is_label_key(key) || !names::is_label_value(value)) {
        Some((key, _)) => Err(format!("the item {key:?} is not a label: write it as example.com/pool=jobs")),
        None => Ok(map),
    }
}

fn grace_period(text: &str) -> Result<String, String> {
    let text = text.trim();
    duration::nanoseconds(text).map(|_| text.into()).ok_or_else(|| "this is not a duration: write it as 5s".into())
}

fn traffic_distribution(text: &str) -> Result<String, String> {
    const KNOWN: [&str; 3] = ["PreferClose", "PreferSameZone", "PreferSameNode"];
    let refuse = || format!("Kubernetes has no such distribution: use {}", KNOWN.join(", "));
    KNOWN.contains(&text.trim()).then(|| text.trim().into()).ok_or_else(refuse)
}
