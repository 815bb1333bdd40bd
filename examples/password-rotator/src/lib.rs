//! Keeps a generated password in a Secret, and replaces it every 30 days.

use serde::Deserialize;
use tenon_sdk::jiff::{SignedDuration, Timestamp};
use tenon_sdk::prelude::*;
use tenon_sdk::random;

/// On the Secret and not in status, so that one write changes both the password and its date.
const ROTATED_AT: &str = "examples.tenon.dev/rotated-at";

/// The CRD has the defaults and the bounds.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Spec {
    length: usize,
    every_days: u16,
}

struct Password {
    current: String,
    previous: Option<String>,
    made: Timestamp,
}

impl Password {
    /// None if a person has removed the password or its date.
    fn read(secret: &Secret) -> Option<Self> {
        Some(Self {
            current: secret.text("password").filter(|password| !password.is_empty())?,
            previous: secret.text("previous"),
            made: secret.metadata.annotation(ROTATED_AT)?.parse().ok()?,
        })
    }
}

struct PasswordRotator;

impl Plugin for PasswordRotator {
    type Object = Object<Spec>;
    type Config = NoConfig;

    fn reconcile(wanted: Object<Spec>, _: NoConfig) -> Result<Outcome> {
        let now = tenon_sdk::now();
        let lifetime = SignedDuration::from_hours(24 * i64::from(wanted.spec.every_days));
        let stored = cluster::get::<Secret>(&Kind::SECRET.named(wanted.name()))?;
        let password = match stored.as_ref().and_then(Password::read) {
            Some(password) if now.duration_since(password.made) < lifetime => password,
            _ => Password {
                current: random::password(wanted.spec.length)?,
                previous: stored.and_then(|secret| secret.text("password")),
                made: Timestamp::from_second(now.as_second())?,
            },
        };

        let Password { current, previous, made } = password;
        let data = [("password", current)].into_iter().chain(previous.map(|previous| ("previous", previous)));
        let mut secret = Secret::manifest(wanted.name(), data);
        secret["metadata"]["annotations"] = json!({ROTATED_AT: made});
        plan::apply(&secret)?;

        let due = made.checked_add(lifetime)?;
        plan::set_status(&json!({"rotatedAt": made, "nextRotation": due}))?;
        plan::requeue_after(due.duration_since(now).unsigned_abs());
        Ok(Outcome::ready())
    }
}

tenon_sdk::export!(PasswordRotator);
