//! The server's Deployment and disruption budget, and the pod that it shares with the migration.

use tenon_sdk::hash;
use tenon_sdk::prelude::*;
use tenon_sdk::workload::{Rollout, hardened_container, hardened_pod};

use crate::environment::Environment;
use crate::naming::{self, SPEC_HASH};
use crate::options::{RunAs, User};
use crate::server::Server;
use crate::values::Map;
use crate::{licence, site};

/// The kubelet refuses `runAsNonRoot` for an image that names no user, unless the pod does.
const DEFAULT_USER: i32 = 65532;

/// What differs between the server's pods and the migration's.
pub struct Role<'a> {
    pub container: &'a str,
    pub command: &'a str,
    pub run_as: RunAs,
    pub annotations: &'a Map,
}

/// A hardened pod template with one container.
pub fn pod(server: &Server, role: &Role, environment: &Environment) -> Value {
    let options = &server.options;
    let mut security = hardened_container();
    security["runAsUser"] = match role.run_as.user {
        None => DEFAULT_USER.into(),
        Some(User::Id(id)) => id.into(),
        Some(User::Auto) => Value::Null,
    };
    security["runAsGroup"] = role.run_as.group.into();
    let mut annotations = json!(role.annotations);
    annotations["secrets-hash"] = environment.secrets_hash(&server.signing_key).into();
    let pull_secrets: Vec<_> = options.pull_secrets.iter().map(|name| json!({"name": name})).collect();
    json!({
        "metadata": {"annotations": annotations},
        "spec": {
            "serviceAccountName": options.service_account,
            "imagePullSecrets": (!pull_secrets.is_empty()).then_some(pull_secrets),
            "securityContext": hardened_pod(),
            "containers": [{
                "name": role.container,
                "image": server.image(),
                "args": [role.command],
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
    let Server { options, extras, .. } = server;
    let role = Role {
        container: naming::SERVER,
        command: "serve",
        run_as: options.run_as,
        annotations: &extras.server.annotations,
    };
    let mut template = pod(server, &role, environment);
    // These two are left out while they are unset, since even a null would change the hash of the spec.
    if let Some(seconds) = extras.termination_seconds {
        template["spec"]["terminationGracePeriodSeconds"] = seconds.into();
    }
    if extras.is_spread {
        template["spec"]["topologySpreadConstraints"] = json!([
            spread("topology.kubernetes.io/zone", "ScheduleAnyway"),
            spread("kubernetes.io/hostname", "DoNotSchedule")
        ]);
    }
    template["metadata"]["labels"] = naming::labels();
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
    container["envFrom"] = json!([{"secretRef": {"name": naming::ENVIRONMENT_SECRET, "optional": true}}]);
    container["ports"] = json!([{"name": "http", "containerPort": naming::PORT}]);
    container["volumeMounts"] = json!([{"name": "config", "mountPath": "/config", "readOnly": true}]);
    container["resources"] = server.options.resources.clone();
    container["readinessProbe"] = probe.clone();
    container["livenessProbe"] = probe;
    container["livenessProbe"]["terminationGracePeriodSeconds"] = 10.into();
    template
}

fn spread(topology: &str, when_unsatisfiable: &str) -> Value {
    json!({
        "maxSkew": 1,
        "topologyKey": topology,
        "whenUnsatisfiable": when_unsatisfiable,
        "labelSelector": {"matchLabels": naming::labels()},
        "matchLabelKeys": ["pod-template-hash"],
    })
}

/// Gives what the rollout still waits for.
pub fn plan_deployment(server: &Server, environment: &Environment, live: Option<&Rollout>) -> Result<Option<String>> {
    let template = template(server, environment);
    let spec_with = |template: Value| json!({"replicas": server.options.replicas, "selector": {"matchLabels": naming::labels()}, "template": template});
    let spec_hash = hash::content_hash([spec_with(as_hashed(&template)).to_string()]);
    let spec = spec_with(template);
    let mut metadata = server.site.metadata(naming::SERVER);
    metadata["annotations"] =
        json!({SPEC_HASH: spec_hash, licence::INHERITED_ANNOTATION: server.licence.is_inherited.then_some("true")});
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
        return site::retire(&server.site.object(&Kind::POD_DISRUPTION_BUDGET, naming::SERVER), server.auth);
    };
    plan::set_condition("PodDisruptionBudget", true, "Auth", "");
    plan::set_condition("PodDisruptionBudgetConfigured", true, "Auth", "");
    plan::apply(&json!({
        "apiVersion": Kind::POD_DISRUPTION_BUDGET.api_version(),
        "kind": Kind::POD_DISRUPTION_BUDGET.kind(),
        "metadata": server.site.metadata(naming::SERVER),
        "spec": {"selector": {"matchLabels": naming::labels()}, *field: limit},
    }))
}
