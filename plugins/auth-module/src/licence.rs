//! The variables of Formance's licence. Its operator takes them from a flag, so a takeover finds them only in the pods.

use tenon_sdk::prelude::*;
use tenon_sdk::workload::Rollout;

use crate::environment::Environment;
use crate::references::References;
use crate::secrets::SecretValue;
use crate::takeover;

/// Marks a Deployment whose licence came with it. One that came from a setting goes when the setting does.
pub const INHERITED_ANNOTATION: &str = "auth-module.tenon.dev/inherited-licence";
const TOKEN: &str = "LICENCE_TOKEN";

pub struct Licence {
    variables: Vec<Value>,
    /// What the variables refer to, so that a renewed licence rolls the pods.
    values: Vec<SecretValue>,
    pub is_inherited: bool,
}

impl Licence {
    /// From the Secret that a setting names, or else from the live Deployment.
    pub fn find(secret: Option<&str>, live: Option<&Rollout>, references: &References) -> Result<Self> {
        if let Some(name) = secret {
            let from_key =
                |variable, key| json!({"name": variable, "valueFrom": {"secretKeyRef": {"name": name, "key": key}}});
            let tick = json!({"name": "LICENCE_VALIDATE_TICK", "value": "24h"});
            let require = |key| SecretValue::require_shared(references, "the licence", name, key);
            return Ok(Self {
                variables: vec![from_key(TOKEN, "token"), from_key("LICENCE_ISSUER", "issuer"), tick],
                values: vec![require("token")?, require("issuer")?],
                is_inherited: false,
            });
        }
        let variables = inherited(live);
        if !variables.iter().any(|variable| variable["name"] == TOKEN) {
            let disabled = json!({"name": "LICENCE_ENABLED", "value": "false"});
            return Ok(Self { variables: vec![disabled], values: Vec::new(), is_inherited: false });
        }
        let mut values = Vec::new();
        for source in variables.iter().map(|variable| &variable["valueFrom"]["secretKeyRef"]) {
            if let (Some(name), Some(key)) = (source["name"].as_str(), source["key"].as_str()) {
                values.extend(SecretValue::find_shared(references, name, key)?.ok());
            }
        }
        Ok(Self { variables, values, is_inherited: true })
    }

    pub fn add_to(&self, environment: &mut Environment) {
        environment.variables.extend_from_slice(&self.variables);
        self.values.iter().for_each(|value| environment.depend_on(value));
    }
}

fn inherited(live: Option<&Rollout>) -> Vec<Value> {
    let is_marked = |live: &Rollout| live.metadata().annotation(INHERITED_ANNOTATION).is_some();
    let live = live.filter(|live| takeover::is_the_originals(live) || is_marked(live));
    let mut variables = Vec::<Value>::new();
    for variable in takeover::variables(live) {
        if variable["name"].as_str().is_some_and(|name| name.starts_with("LICENCE_")) {
            // The original may repeat a name, which an apply cannot. The last one is the one that counts.
            variables.retain(|earlier| earlier["name"] != variable["name"]);
            variables.push(variable.clone());
        }
    }
    variables
}
