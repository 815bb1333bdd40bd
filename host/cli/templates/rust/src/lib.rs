//! Keeps a ConfigMap with a greeting for each Greeting.

use serde::Deserialize;
use tenon_sdk::prelude::*;

#[derive(Deserialize)]
struct Spec {
    who: String,
}

struct Greeter;

impl Plugin for Greeter {
    type Object = Object<Spec>;
    type Config = NoConfig;

    /// States all that should exist, every time. The host writes what differs, and prunes what is left out.
    fn reconcile(greeting: Object<Spec>, _: NoConfig) -> Result<Outcome> {
        let who = greeting.spec.who.trim();
        if who.is_empty() {
            return Err(invalid("NobodyToGreet", "spec.who is empty: name someone"));
        }
        plan::apply(&json!({
            "apiVersion": "v1",
            "kind": "ConfigMap",
            "metadata": {"name": greeting.name()},
            "data": {"text": format!("Hello, {who}")},
        }))?;
        plan::set_status(&json!({"configMap": greeting.name()}))?;
        Ok(Outcome::ready())
    }
}

tenon_sdk::export!(Greeter);

#[cfg(test)]
mod tests;
