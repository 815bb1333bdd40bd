//! The server's Deployment and disruption budget, and the pod that it shares with the migration.

use tenon_sdk::hash;
use tenon_sdk::prelude::*;
use tenon_sdk::workload::{Rollout, hardened_container, hardened_pod};

use crate::auth::Server;
use crate::environment::{self, Environment};
use crate::{configuration, site};

pub const NAME: &str = "auth";
pub const PORT: u16 = 8080;
/// Tells whether a live Deployment or Job is the planned one, and so whether its status counts.
pub const SPEC_HASH: &str = "auth-module.tenon.dev/spec-hash";
/// The kubelet refuses `runAsNonRoot` for an image that names no user, unless the pod does.
const DEFAULT_USER: i32 = 65532;

pub fn labels() -> Value {
    json!({"app.kubernetes.io/name": NAME})
}

/// A hardened pod template whose one container runs `command` of the image.
pub fn pod(server: &Server, container: &str, command: &str, environment: &Environment) -> Value {
    let options = &server.options;
    let mut security = hardened_container();
    security["runAsUser"] = options.run_as.user.unwrap_or(DEFAULT_USER).into();
    security["runAsGroup"] = options.run_as.group.into();
    let pull_secrets: Vec<_> = options.pull_secrets.iter().map(|name| json!({"name": name})).collect();
    json!({
        "metadata": {"annotations": {"secrets-hash": environment.secrets_hash(&server.signing_key)}},
        "spec": {
            "serviceAccountName": options.service_account,
            "imagePullSecrets": (!pull_secrets.is_empty()).then_some(pull_secrets),
            "securityContext": hardened_pod(),
            "containers": [{
                "name": container,
                "image": server.image(),
                "args": [command],
                "env": environment.variables,
                "securityContext": security,
            }],
        },
    })
}

/// The form of a pod template that goes into a [`SPEC_HASH`]. The hashes that clusters hold cover the older name of
/// `serviceAccountName` too. A different hash would forget that a Job has failed, and that a rollout is complete.
pub fn as_hashed(template: &Value) -> Value {
    let mut template = template.clone();
    template["spec"]["serviceAccount"] = template["spec"]["serviceAccountName"].clone();
    template
}

fn template(server: &Server, environment: &Environment) -> Value {
    let mut template = pod(server, NAME, "serve", environment);
    template["metadata"]["labels"] = labels();
    template["metadata"]["annotations"]["config-hash"] = server.configuration.hash().into();
    template["spec"]["volumes"] = json!([server.configuration.volume()]);
    // A container may name only the claims that its pod declares.
    let declared = |claim: &Value| json!({"name": claim["name"], "resourceClaimName": claim["name"]});
    template["spec"]["resourceClaims"] = server.options.resources["claims"]
        .as_array()
        .map(|claims| claims.iter().map(declared).collect::<Value>())
        .into();
    let probe = json!({
        "httpGet": {"path": "/_healthcheck", "port": "http"},
        "initialDelaySeconds": 1,
        "timeoutSeconds": 30,
        "periodSeconds": 2,
        "successThreshold": 1,
        "failureThreshold": 20,
    });
    let container = &mut template["spec"]["containers"][0];
    // A pod that restarts during a rollout reads the new file, and would take a placeholder that it has no variable
    // for as the secret itself.
    container["envFrom"] = json!([{"secretRef": {"name": environment::SECRET, "optional": true}}]);
    container["ports"] = json!([{"name": "http", "containerPort": PORT}]);
    container["volumeMounts"] = json!([{"name": "config", "mountPath": "/config", "readOnly": true}]);
    container["resources"] = server.options.resources.clone();
    container["readinessProbe"] = probe.clone();
    container["livenessProbe"] = probe;
    container["livenessProbe"]["terminationGracePeriodSeconds"] = 10.into();
    template
}

/// Whether a pod may run that mounts the ConfigMap and lacks the `envFrom`, as those of Formance's operator do.
/// The template that replaces theirs mounts the Secret, and they are gone once it is rolled out.
pub fn may_have_unguarded_pods(live: &Rollout) -> bool {
    fn items(list: &Value) -> impl Iterator<Item = &Value> {
        list.as_array().into_iter().flatten()
    }
    let pod = &live.template()["spec"];
    let mut sources = items(&pod["containers"]).flat_map(|container| items(&container["envFrom"]));
    let is_guarded = sources.any(|source| source["secretRef"]["name"] == environment::SECRET);
    let mounts_secret = items(&pod["volumes"]).any(|volume| volume["secret"]["secretName"] == configuration::NAME);
    !is_guarded || (mounts_secret && live.pending().is_some())
}

/// Gives what the rollout still waits for.
pub fn plan_deployment(server: &Server, environment: &Environment, live: Option<&Rollout>) -> Result<Option<String>> {
    let template = template(server, environment);
    let spec_with = |template: Value| json!({"replicas": server.options.replicas, "selector": {"matchLabels": labels()}, "template": template});
    let spec_hash = hash::content_hash([spec_with(as_hashed(&template)).to_string()]);
    let spec = spec_with(template);
    let mut metadata = server.site.metadata(NAME);
    metadata["annotations"] = json!({SPEC_HASH: spec_hash});
    plan::apply(&json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": metadata, "spec": spec}))?;

    let pending = Rollout::pending_for(live, SPEC_HASH, &spec_hash);
    plan::set_condition(
        "DeploymentReady",
        pending.is_none(),
        "Auth",
        pending.as_deref().unwrap_or("deployment is ready"),
    );
    Ok(pending)
}

pub fn plan_budget(server: &Server) -> Result<()> {
    let Some((field, limit)) = &server.options.budget else {
        plan::set_condition("PodDisruptionBudget", true, "Auth", "no PDB found");
        return site::retire(&server.site.object(&Kind::POD_DISRUPTION_BUDGET, NAME), server.auth);
    };
    plan::set_condition("PodDisruptionBudget", true, "Auth", "");
    plan::set_condition("PodDisruptionBudgetConfigured", true, "Auth", "");
    plan::apply(&json!({
        "apiVersion": Kind::POD_DISRUPTION_BUDGET.api_version(),
        "kind": Kind::POD_DISRUPTION_BUDGET.kind(),
        "metadata": server.site.metadata(NAME),
        "spec": {"selector": {"matchLabels": labels()}, *field: limit},
    }))
}
