//! Warns of ways to spell out a default that are valid here, but make the Flux Operator reject the configuration.

use tenon_sdk::prelude::*;

use crate::document;
use crate::spec::{self, Watch};

struct Spelling {
    reason: &'static str,
    /// A JSON pointer into the document.
    place: &'static str,
    is_rejected: fn(&Value) -> bool,
    description: &'static str,
}

const SPELLINGS: [Spelling; 4] = [
    Spelling {
        reason: "AutoLoginFalse",
        place: "/spec/authentication/oauth2/autoLogin",
        is_rejected: |value| *value == false,
        description: "`autoLogin: false`, which is the default",
    },
    Spelling {
        reason: "AutoLoginFalse",
        place: "/spec/authentication/oauth2/autoLogin",
        is_rejected: Value::is_null,
        description: "`autoLogin` with no value, which means false",
    },
    // Zero is the only number that passes as a duration, and the Flux Operator reads durations only from strings.
    Spelling {
        reason: "DurationAsNumber",
        place: "/spec/authentication/sessionDuration",
        is_rejected: Value::is_number,
        description: "`sessionDuration: 0`, which means the default",
    },
    Spelling {
        reason: "DurationAsNumber",
        place: "/spec/metrics/scrapeInterval",
        is_rejected: Value::is_number,
        description: "`scrapeInterval: 0`, which means the default",
    },
];

/// Both `source` and `accepted` are valid `FluxWeb` configurations.
pub fn warn(watch: &Watch, source: &[u8], accepted: &[u8]) {
    let in_target = parse(accepted);
    let in_source = if source == accepted { Value::Null } else { parse(source) };
    for Spelling { reason, place, is_rejected, description } in SPELLINGS {
        // Taking it out leaves the parsed result equal, so that alone publishes nothing.
        let advice = if in_target.pointer(place).is_some_and(is_rejected) {
            format!("take it out of {}, then delete {} to have it made again", watch.spec.source(), spec::target(watch))
        } else if in_source.pointer(place).is_some_and(is_rejected) {
            format!("take it out of {} before the next change", watch.spec.source())
        } else {
            continue;
        };
        plan::warning(reason, format!("the Flux Operator rejects {description}: {advice}"));
    }
}

fn parse(bytes: &[u8]) -> Value {
    document::decode(bytes).and_then(|text| document::first_yaml(&text)).unwrap_or_default()
}
