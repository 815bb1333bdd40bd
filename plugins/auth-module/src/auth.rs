//! One pass over an Auth: check all, then configuration, database, migration, Deployment and gateway entry.

use tenon_sdk::cluster::Scope;
use tenon_sdk::prelude::*;
use tenon_sdk::workload::Rollout;

use crate::configuration::Configuration;
use crate::extras::Extras;
use crate::gateway::{self, Gateway};
use crate::grants::{self, Config};
use crate::kinds::{self, Auth, Delegation};
use crate::licence::Licence;
use crate::migration::{self, Record};
use crate::options::Options;
use crate::references::References;
use crate::secrets::Source;
use crate::server::{self, Server};
use crate::settings::Settings;
use crate::site::{self, Site};
use crate::{clients, database, finalizers, ignored, naming, signing_key, takeover, version, warnings, workload};

const MISSING_ACCOUNT: &str = "MissingServiceAccount";

pub fn reconcile(auth: &Auth, config: Config) -> Result<Outcome> {
    let site = Site::find(&auth.spec.stack).or_else(not_ready)?;
    if let Err(skipped) = site.require_not_skipped() {
        plan::set_condition("ReconciledWithStack", true, "Skipped", "the stack is skipped");
        plan::set_status(&readiness(last_pending_condition(auth).as_deref()))?;
        return Err(skipped);
    }
    let generation = site.stack.metadata.generation;
    plan::set_condition("ReconciledWithStack", true, "Spec", format!("follows generation {generation} of the stack"));
    plan::owned_by(&site.stack.reference());
    for leftover in finalizers::describe(site.name())? {
        warnings::emit("LeftoverFinalizer", leftover);
    }
    if site.stack.spec.disabled { disable(auth, &site) } else { serve(auth, &site, config) }.or_else(not_ready)
}

/// `info` keeps Formance's short words, which scripts may wait for. The Ready condition says more.
fn not_ready<T>(error: tenon_sdk::Error) -> Result<T> {
    let info = match error.reason() {
        site::STACK_NOT_FOUND => "stack not found",
        migration::MIGRATING => "pending",
        _ => error.message(),
    };
    plan::set_status(&json!({"ready": false, "info": info}))?;
    Err(error)
}

fn readiness(pending_condition: Option<&str>) -> Value {
    let info = pending_condition.map_or("Up to date".into(), |condition| format!("pending condition: {condition}"));
    json!({"ready": pending_condition.is_none(), "info": info})
}

fn last_pending_condition(auth: &Auth) -> Option<String> {
    let mut conditions = auth.status.iter().flat_map(|status| &status.conditions);
    let pending = conditions.find(|condition| {
        condition.r#type != "Ready"
            && condition.status != "True"
            && condition.observed_generation == auth.metadata.generation
    })?;
    Some(format!("{}/{}", pending.r#type, pending.reason).trim_end_matches('/').into())
}

/// A complete plan with nothing in it, so that only what is retained stays.
fn disable(auth: &Auth, site: &Site) -> Result<Outcome> {
    gateway::retire_entry(site, auth)?;
    site::retire(&site.object(&Kind::DEPLOYMENT, naming::SERVER), auth)?;
    site::retire(&site.object(&Kind::POD_DISRUPTION_BUDGET, naming::SERVER), auth)?;
    site::retire(&site.object(&Kind::CONFIG_MAP, naming::CONFIGURATION), auth)?;
    migration::retire_jobs(site, auth, None)?;
    plan::set_status(&json!({"ready": true, "info": "stack is disabled"}))?;
    Ok(Outcome::ready_because("Disabled", "the stack is disabled, so nothing runs. The database is kept"))
}

fn serve(auth: &Auth, site: &Site, config: Config) -> Result<Outcome> {
    require_first_in_stack(auth)?;
    let spec = &auth.spec;
    let given_key = Source::of("spec.signingKey", &spec.signing_key, spec.signing_key_from_secret.as_ref())
        .map_err(|cause| invalid("InvalidSigningKey", cause))?;
    let delegation = check_delegation(spec.delegation.as_ref()).map_err(|cause| invalid("InvalidDelegation", cause))?;
    let settings = Settings::read(site.name())?;
    ignored::warn(&settings);
    let options = Options::read(&settings)?;
    let extras = Extras::read(&settings)?;
    let gateway = Gateway::find(site)?;
    let client_objects = clients::list(site)?;
    let clients = clients::check(&client_objects).inspect_err(report_clients)?;
    if !clients.is_empty() && !config.has_copy_grants {
        grants::warn("AuthClients get no status and no auth-client-NAME Secret");
    }
    let version = version::resolve(auth, &site.stack)?;
    let reads_placeholders = version::reads_placeholders(&options.repository, &version);
    let deployment = site.object(&Kind::DEPLOYMENT, naming::SERVER);
    let config_map = reads_placeholders.then(|| site.object(&Kind::CONFIG_MAP, naming::CONFIGURATION));
    let budget = options.budget.is_some().then(|| site.object(&Kind::POD_DISRUPTION_BUDGET, naming::SERVER));
    site::require_for_this_stack(site, auth)?;
    site::require_ours([deployment.clone()].into_iter().chain(config_map).chain(budget), auth)?;
    let deployment = Rollout::read(&deployment)?;

    // Before any Secret is waited for, since this is where it has to be put.
    site.plan_namespace()?;
    let references = References::new(site, auth, config);
    let account = options.service_account.as_deref();
    let missing_account = account.map(|name| references.follow_account(name)).transpose()?.flatten();
    for name in &options.pull_secrets {
        references.follow_secret(name)?;
    }
    let clients = clients::read_secrets(&references, &clients).inspect_err(report_clients)?;
    plan::set_condition("AuthClientsReconciliation", true, "Auth", "every client is valid");
    let server = Server {
        auth,
        site,
        version: &version,
        options,
        licence: Licence::find(extras.licence_secret.as_deref(), deployment.as_ref(), &references)?,
        extras,
        has_pod_telemetry: takeover::has_pod_name(deployment.as_ref()),
        gateway,
        configuration: Configuration::new(&clients, reads_placeholders, deployment.as_ref()),
        delegation: delegation
            .map(|(to, secret)| secret.require(&references).map(|secret| (to, secret)))
            .transpose()?,
        signing_key: signing_key::resolve(&references, given_key.as_ref())?,
    };
    // Kubernetes starts the pods once their account exists, so a missing one changes only what the Auth reports.
    let pending = match (deploy(&server, &references, deployment.as_ref()), missing_account) {
        (Err(stop), Some(complaint)) if stop.reason() == migration::MIGRATING => {
            return Err(waiting(MISSING_ACCOUNT, complaint));
        }
        (Err(stop), _) => return Err(stop),
        (Ok(_), Some(complaint)) => Some((MISSING_ACCOUNT, complaint)),
        (Ok(pending), None) => pending.map(|pending| ("RollingOut", pending)),
    };

    let mut status = readiness(pending.as_ref().map(|_| "DeploymentReady/Auth"));
    if let Some((MISSING_ACCOUNT, complaint)) = &pending {
        status["info"] = complaint.as_str().into();
    }
    status["clients"] = client_objects.iter().map(|client| client.name()).collect();
    plan::set_status(&status)?;
    Ok(pending.map_or_else(Outcome::ready, |(reason, message)| Outcome::progressing(reason, message)))
}

/// Gives what the rollout still waits for.
fn deploy(server: &Server, references: &References, deployment: Option<&Rollout>) -> Result<Option<String>> {
    let Server { auth, site, configuration, .. } = server;
    // Running pods mount the configuration, and it may not suit their version. So it changes only with the Deployment.
    if deployment.is_none() {
        configuration.plan(site)?;
    }

    let database = database::read(site)?;
    let mut record = Record::of(database.as_ref());
    let migrated = database::connect(references, database.as_ref())
        .and_then(|connection| migration::run(server, &connection, &mut record).map(|()| connection));
    database::plan(site, database.as_ref(), server.is_debug(), record.annotations())?;
    let connection = match migrated {
        Ok(connection) => connection,
        Err(stop) => {
            let is_record_unwritten = record != Record::of(database.as_ref());
            let is_service_missing = deployment.is_some() && keep_reachable(server)?;
            // A failed migration is `invalid`, which writes nothing. So it is `waiting` while a write is due.
            let must_write = stop.reason() == migration::FAILED && (is_record_unwritten || is_service_missing);
            return Err(if must_write { waiting(stop.reason(), stop.message()) } else { stop });
        }
    };
    let environment = server::environment(server, &connection);
    takeover::warn_of_losses(deployment, &environment);
    plan::barrier();

    environment.plan_secret(site)?;
    plan::barrier();
    if deployment.is_some() {
        configuration.plan(site)?;
    }
    plan::barrier();
    let pending = workload::plan_deployment(server, &environment, deployment)?;
    plan::barrier();
    configuration.retire_unused(site, auth)?;
    workload::plan_budget(server)?;
    plan_service(server)?;
    gateway::plan_entry(site)?;
    Ok(pending)
}

/// The old version serves while the pass stops, so it needs its Service. Tells whether that is missing.
fn keep_reachable(server: &Server) -> Result<bool> {
    plan_service(server)?;
    Ok(!cluster::exists(&server.site.object(&Kind::SERVICE, naming::SERVER)))
}

fn plan_service(Server { site, options, extras, .. }: &Server) -> Result<()> {
    gateway::plan_service(site, &options.service_annotations, extras.traffic_distribution.as_deref())
}

fn report_clients(error: &tenon_sdk::Error) {
    plan::set_condition("AuthClientsReconciliation", false, error.reason(), error.message());
}

/// The oldest Auth of a stack runs its server.
fn require_first_in_stack(auth: &Auth) -> Result<()> {
    let rank = |auth: &Auth| (auth.metadata.creation_timestamp.clone(), auth.metadata.name.clone());
    let all = cluster::list::<Auth>(&kinds::AUTH, Scope::All, "")?;
    match all.iter().filter(|other| other.spec.stack == auth.spec.stack).min_by_key(|other| rank(other)) {
        Some(first) if first.name() != auth.name() => {
            Err(invalid("DuplicateAuth", format!("the stack already has the Auth {}: delete one", first.name())))
        }
        _ => Ok(()),
    }
}

fn check_delegation(delegation: Option<&Delegation>) -> Result<Option<(&Delegation, Source<'_>)>, String> {
    const FIELD: &str = "spec.delegatedOIDCServer";
    let Some(delegation) = delegation else { return Ok(None) };
    let Delegation { issuer, client_id, client_secret, client_secret_from_secret } = delegation;
    let secret = Source::of(&format!("{FIELD}.clientSecret"), client_secret, client_secret_from_secret.as_ref())?;
    match (issuer.is_empty(), client_id.is_empty(), secret) {
        (true, true, None) => Ok(None),
        (false, false, Some(secret)) => Ok(Some((delegation, secret))),
        _ => Err(format!("{FIELD} is half filled: set issuer, clientID and a client secret, or none of them")),
    }
}
