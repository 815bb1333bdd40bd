//! How a new revision takes over. The doc comments on [`RolloutSpec`] become the CRD's descriptions.

use std::borrow::Cow;
use std::time::Duration;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};

use super::fields::is_default;
use crate::message::quote;
use crate::{Selector, hash, units};

const REVISION: &str = "^[0-9a-f]{16}$";
const DURATION: &str = r"^([0-9]+(ms|s|m|h))+$";
const MAX_STEPS: usize = 16;
/// The longest `soak` and `deadline`.
pub(super) const LONGEST_WAIT: Duration = Duration::from_secs(168 * 3600);

/// How a new revision takes over.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct RolloutSpec {
    /// How many live objects a new revision may delete or recreate without approval.
    pub max_deletes: u32,
    /// How many sends a new revision may make without approval, that the active revision would not make.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(range(max = 1_000_000))]
    pub max_sends: u32,
    /// Lets exactly this revision run, although its trial failed or it would delete or send too much.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(pattern(REVISION))]
    pub approve: Option<String>,
    /// Runs this stored revision, whatever the sources hold.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(pattern(REVISION))]
    pub pin: Option<String>,
    /// How many of the changed objects have moved after each step, such as [1, "25%"]. A last step of 100% is implied.
    /// Left out, a revision takes over at once.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = MAX_STEPS))]
    pub steps: Vec<StepSize>,
    /// Objects whose labels match move first, such as env=staging.
    #[serde(skip_serializing_if = "String::is_empty")]
    #[schemars(length(max = 4096))]
    pub first: String,
    /// How long a step must stay healthy. The default is 1m.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 16), pattern(DURATION))]
    pub soak: Option<String>,
    /// How long a moved object may take to become healthy. The default is 10m.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 16), pattern(DURATION))]
    pub deadline: Option<String>,
    /// How many moved objects may fail before all go back to the active revision. The default is 0.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(range(max = 1_000_000))]
    pub max_failures: u32,
}

/// One entry of `rollout.steps`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged, expecting = "a step is a number of objects, or a share such as \"25%\"")]
pub enum StepSize {
    /// A number of objects.
    Count(u32),
    /// A share of the changed objects, such as `25%`.
    Share(String),
}

impl JsonSchema for StepSize {
    fn schema_name() -> Cow<'static, str> {
        "StepSize".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"x-kubernetes-int-or-string": true, "minimum": 1, "maximum": 1_000_000, "pattern": "^(100|[1-9][0-9]?)%$"})
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Quota {
    Objects(usize),
    Percent(usize),
}

impl Quota {
    fn parse(step: &StepSize) -> Result<Self, String> {
        match step {
            StepSize::Count(0) => Err("a step moves at least one object".into()),
            StepSize::Count(count) => Ok(Self::Objects(*count as usize)),
            StepSize::Share(text) => {
                let percent = text.strip_suffix('%').and_then(|digits| digits.parse().ok());
                let refusal = || format!("{} is not a share: write one from \"1%\" to \"100%\"", quote(text));
                percent.filter(|percent| (1..=100).contains(percent)).map(Self::Percent).ok_or_else(refusal)
            }
        }
    }
}

/// The rules of a rollout in steps, parsed and with their defaults.
#[derive(Clone, Debug, PartialEq)]
pub struct Steps {
    /// Those before the last step.
    quotas: Vec<Quota>,
    /// Selects the objects that move first.
    pub first: Selector,
    /// How long a step must stay healthy.
    pub soak: Duration,
    /// How long a moved object may take to become healthy.
    pub deadline: Duration,
    /// How many moved objects may fail.
    pub max_failures: usize,
}

impl Steps {
    /// The number of the last step. The first is 1.
    pub fn last(&self) -> u32 {
        self.quotas.len() as u32 + 1
    }

    /// How many of the `changed` objects have moved after this step. A share is rounded up, and no step goes back.
    pub fn quota(&self, step: u32, changed: usize) -> usize {
        let size = |quota: &Quota| match quota {
            Quota::Objects(count) => *count,
            Quota::Percent(percent) => (changed * percent).div_ceil(100),
        };
        self.quotas.iter().take(step as usize).map(size).max().unwrap_or_default().min(changed)
    }
}

impl RolloutSpec {
    /// Gives `None` if a revision takes over at once. An error names the field at fault.
    pub fn in_steps(&self) -> Result<Option<Steps>, String> {
        if self.steps.len() > MAX_STEPS {
            return Err(format!("spec.rollout.steps has at most {MAX_STEPS} entries"));
        }
        let quota = |(index, step)| Quota::parse(step).map_err(|cause| format!("spec.rollout.steps[{index}]: {cause}"));
        let mut quotas = self.steps.iter().enumerate().map(quota).collect::<Result<Vec<_>, _>>()?;
        if let Some(last) = quotas.iter().position(|quota| *quota == Quota::Percent(100)) {
            quotas.truncate(last);
        }
        let first = self.first.parse().map_err(|cause| format!("spec.rollout.first: {cause}"))?;
        let soak = wait("soak", self.soak.as_deref().unwrap_or("1m"))?;
        let deadline = wait("deadline", self.deadline.as_deref().unwrap_or("10m"))?;
        if deadline.is_zero() {
            return Err("spec.rollout.deadline must be above 0".into());
        }
        let steps = Steps { quotas, first, soak, deadline, max_failures: self.max_failures as usize };
        Ok((!self.steps.is_empty()).then_some(steps))
    }

    /// Changes with any edit but that of `pin`, so that pinning and unpinning does not retry a revision that failed.
    pub fn fingerprint(&self) -> String {
        hash::fingerprint(&[&serde_json::json!(Self { pin: None, ..self.clone() }).to_string()])
    }
}

fn wait(field: &str, text: &str) -> Result<Duration, String> {
    let duration = units::duration(text).map_err(|cause| format!("spec.rollout.{field}: {cause}"))?;
    (duration <= LONGEST_WAIT).then_some(duration).ok_or_else(|| format!("spec.rollout.{field} must be at most 168h"))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn steps(spec: Value) -> Result<Option<Steps>, String> {
        serde_json::from_value::<RolloutSpec>(spec).map_err(|error| error.to_string())?.in_steps()
    }

    #[test]
    fn shares_round_up_no_step_goes_back_and_a_stated_100_percent_is_the_last_step() {
        for (stated, changed, expected) in [
            (json!([1, "25%"]), 40, vec![1, 10]),
            (json!(["1%", 5, "10%", 99]), 20, vec![1, 5, 5, 20]),
            (json!([1, "100%"]), 20, vec![1]),
            (json!(["100%"]), 20, vec![]),
        ] {
            let steps = steps(json!({"steps": stated})).unwrap().unwrap();
            assert_eq!((1..steps.last()).map(|step| steps.quota(step, changed)).collect::<Vec<_>>(), expected);
        }
        assert_eq!(steps(json!({"soak": "1s"})), Ok(None));
    }

    #[test]
    fn a_bad_field_is_named() {
        for (spec, expected) in [
            (json!({"steps": [1, 0]}), "steps[1]: a step moves at least one"),
            (json!({"steps": ["25"]}), "is not a share"),
            (json!({"steps": ["101%"]}), "is not a share"),
            (json!({"steps": [0.5]}), "a number of objects, or a share"),
            (json!({"first": "env in staging"}), "spec.rollout.first"),
            (json!({"soak": "200h"}), "at most 168h"),
            (json!({"deadline": "0s"}), "above 0"),
        ] {
            let refusal = steps(spec).unwrap_err();
            assert!(refusal.contains(expected), "{refusal}");
        }
    }
}
