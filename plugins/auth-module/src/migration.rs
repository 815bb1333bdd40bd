//! Migrates the database once for each version and each server, before that version serves.

use serde::{Deserialize, Serialize};
use tenon_sdk::cluster::Scope;
use tenon_sdk::hash::content_hash;
use tenon_sdk::plan::Options;
use tenon_sdk::prelude::*;
use tenon_sdk::serde_json;

use crate::environment::Environment;
use crate::kinds::{Auth, Condition, Database};
use crate::naming::{self, SPEC_HASH};
use crate::postgres::Connection;
use crate::server::Server;
use crate::site::{self, Site};
use crate::version;
use crate::workload::{self, Role};

pub const MIGRATING: &str = "Migrating";
pub const FAILED: &str = "MigrationFailed";
const VERSION_ANNOTATION: &str = "formance.com/module-version";
const TARGET_ANNOTATION: &str = "auth-module.tenon.dev/migrated-database";
const ATTEMPT_ANNOTATION: &str = "auth-module.tenon.dev/migration-attempt";
/// The Jobs of release 0.1.0 lack it.
const SETTINGS_ANNOTATION: &str = "auth-module.tenon.dev/follows-job-settings";
const RETRIES: u32 = 6;

type Job = Object<JobSpec, JobStatus>;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct JobSpec {
    ttl_seconds_after_finished: Option<i64>,
    template: Value,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct JobStatus {
    succeeded: u32,
    conditions: Vec<Condition>,
}

/// What the Database's annotations keep: the last migration that succeeded, and an attempt at the next.
#[derive(PartialEq)]
pub struct Record {
    version: Option<String>,
    target: Option<String>,
    attempt: Option<Attempt>,
}

/// A Job that something has given a time to live, so that Kubernetes will delete it when it ends.
/// Other Jobs are not noted, since only a person who wants another try deletes one of those.
#[derive(PartialEq, Deserialize, Serialize)]
struct Attempt {
    job: String,
    /// The Job's [`SPEC_HASH`]. A changed password or service account makes a new attempt.
    spec: String,
    /// The reason and message of the Job's `Failed` condition, once that was seen.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    failure: Option<String>,
}

impl Record {
    pub fn of(database: Option<&Database>) -> Self {
        let annotation = |key| database.and_then(|database| database.metadata.annotation(key)).map(str::to_owned);
        let attempt = annotation(ATTEMPT_ANNOTATION).and_then(|text| serde_json::from_str(&text).ok());
        Self { version: annotation(VERSION_ANNOTATION), target: annotation(TARGET_ANNOTATION), attempt }
    }

    pub fn annotations(&self) -> Value {
        let attempt = self.attempt.as_ref().map(|attempt| json!(attempt).to_string());
        json!({VERSION_ANNOTATION: self.version, TARGET_ANNOTATION: self.target, ATTEMPT_ANNOTATION: attempt})
    }
}

/// `Ok` once the version may serve. A Job that has done its work is then deleted, so it can never count twice.
pub fn run(server: &Server, connection: &Connection, record: &mut Record) -> Result<()> {
    let (version, target) = (server.version, connection.target());
    if record.version.is_some() {
        // Formance's operator noted the version alone.
        record.target.get_or_insert_with(|| target.clone());
    }
    let is_needed = version::has_migrations(version);
    let is_recorded = record.version.as_deref() == Some(version) && record.target.as_ref() == Some(&target);
    let name = (is_needed && !is_recorded)
        .then(|| format!("auth-migrate-{}", &content_hash([&server.image(), &target])[..12]));
    let live = retire_jobs(server.site, server.auth, name.as_deref())?;
    if let Some(name) = name {
        site::require_ours([server.site.object(&Kind::JOB, &name)], server.auth)?;
        if live.as_ref().and_then(|job| job.status.as_ref()).is_none_or(|status| status.succeeded == 0) {
            return Err(drive(server, connection, &name, live.as_ref(), &mut record.attempt)?);
        }
        record.version = Some(version.into());
        record.target = Some(target);
    }
    record.attempt = None;
    match is_needed {
        true => plan::set_condition("Migrated", true, "Succeeded", format!("the database is migrated to {version}")),
        false => plan::set_condition("Migrated", true, "NotNeeded", format!("{version} migrates when it starts")),
    }
    Ok(())
}

/// Deletes the Auth's Jobs but the wanted one, which it gives. So two versions are never left migrating at once.
pub fn retire_jobs(site: &Site, auth: &Auth, wanted: Option<&str>) -> Result<Option<Job>> {
    let mut found = None;
    for job in cluster::list::<Job>(&Kind::JOB, Scope::In(site.name()), "")? {
        if Some(job.name()) == wanted {
            found = Some(job).filter(|job| site::is_ours(&Kind::JOB, &job.metadata, auth));
        } else if site::is_controlled_by(&Kind::JOB, &job.metadata, auth) {
            plan::delete(&job.reference());
        }
    }
    Ok(found)
}

/// Plans the Job, and gives the reason to stop the pass.
fn drive(
    server: &Server,
    connection: &Connection,
    name: &str,
    live: Option<&Job>,
    attempt: &mut Option<Attempt>,
) -> Result<tenon_sdk::Error> {
    let Server { site, version, extras, .. } = server;
    let mut environment = Environment::new(naming::MIGRATION_SECRET);
    connection.add_to(&mut environment, &server.options);
    environment.overlay(&extras.migration.variables);
    let run_as = extras.migration_run_as.or(server.options.run_as);
    let role = Role { container: "migrate", command: "migrate", run_as, annotations: &extras.migration.annotations };
    let mut template = workload::pod(server, &role, &environment);
    if let Some(labels) = &extras.migration_nodes {
        template["spec"]["nodeSelector"] = json!(labels);
    }
    // Under OnFailure the pod of a Job that gives up is deleted, and its log with it.
    template["spec"]["restartPolicy"] = "Never".into();
    let kept_hash = live.and_then(|job| hash_to_keep(job, &template));
    let spec_hash = kept_hash.map_or_else(|| content_hash([workload::as_hashed(&template).to_string()]), str::to_owned);

    attempt.take_if(|noted| noted.job != name || noted.spec != spec_hash);
    if let (None, Some(vanished)) = (live, &attempt) {
        return Ok(fail(explain_vanished(server, vanished)));
    }
    let current = live.filter(|job| job.metadata.annotation(SPEC_HASH) == Some(&spec_hash));
    let mut conditions = current.iter().filter_map(|job| job.status.as_ref()).flat_map(|status| &status.conditions);
    let failure = conditions.find(|it| it.r#type == "Failed" && it.status == "True");
    let expires = current.is_some_and(|job| job.spec.ttl_seconds_after_finished.is_some());
    *attempt = expires.then(|| Attempt { job: name.into(), spec: spec_hash.clone(), failure: failure.map(cause_of) });
    if let Some(failure) = failure {
        // The deadline deletes the pod, which may never have started.
        let look = match failure.reason.as_str() {
            "DeadlineExceeded" => format!("read `kubectl -n {} events` or raise auth.migration-deadline", site.name()),
            _ => format!("read `kubectl -n {} logs job/{name}`", site.name()),
        };
        let forget = if expires { format!(" and run {}", forget_command(site)) } else { String::new() };
        let advice = format!("{look}, then delete the Job{forget} to try again");
        return Ok(fail(format!("the migration to {version} failed ({}): {advice}", cause_of(failure))));
    }

    environment.plan_secret(site)?;
    plan::barrier();
    let mut metadata = site.metadata(name);
    metadata["annotations"] = json!({SPEC_HASH: spec_hash, SETTINGS_ANNOTATION: "true"});
    // No time to live: the pods of a failed Job are kept for their logs.
    let spec = json!({"backoffLimit": RETRIES, "activeDeadlineSeconds": server.options.migration_deadline, "template": template});
    let manifest = json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": metadata, "spec": spec});
    match kept_hash {
        Some(_) => plan::keep(&site.object(&Kind::JOB, name)),
        None => plan::apply_with(&manifest, Options::new().recreate())?,
    }
    let message = format!("{} is migrating the database to {version}", site.object(&Kind::JOB, name));
    plan::set_condition("Migrated", false, MIGRATING, &message);
    Ok(waiting(MIGRATING, message))
}

/// Release 0.1.0 ignored the `jobs` settings. To make its Job again for them would cut a migration short, and have the
/// upgrade wait for approval. So that Job stays as it is until its login changes.
fn hash_to_keep<'a>(job: &'a Job, template: &Value) -> Option<&'a str> {
    let is_same = |field| {
        job.spec.template.pointer(field).unwrap_or(&Value::Null) == template.pointer(field).unwrap_or(&Value::Null)
    };
    let has_same_login = is_same("/metadata/annotations/secrets-hash") && is_same("/spec/serviceAccountName");
    job.metadata
        .annotation(SPEC_HASH)
        .filter(|_| has_same_login && job.metadata.annotation(SETTINGS_ANNOTATION).is_none())
}

fn cause_of(Condition { reason, message, .. }: &Condition) -> String {
    format!("{reason}: {message}")
}

fn fail(message: String) -> tenon_sdk::Error {
    plan::set_condition("Migrated", false, FAILED, &message);
    invalid(FAILED, message)
}

/// A Job whose end was never seen counts as failed. To serve might meet a half migrated database, and to run the Job
/// again might go on for ever.
fn explain_vanished(Server { site, version, .. }: &Server, attempt: &Attempt) -> String {
    let retry = format!("to try again, run {}", forget_command(site));
    match &attempt.failure {
        Some(cause) => {
            format!(
                "the migration to {version} failed ({cause}), and its Job, which had a time to live, is gone: {retry}"
            )
        }
        None => format!(
            "the migration to {version} may have failed, since its Job went before its end was seen. \
             Something gave it ttlSecondsAfterFinished, so raise that or exempt the Job. Then, {retry}"
        ),
    }
}

fn forget_command(site: &Site) -> String {
    format!("`kubectl annotate databases.formance.com {} {ATTEMPT_ANNOTATION}-`", site.module_name())
}
