//! From bytes to values, within limits. Errors give a place and never the text that is there.

use serde_saphyr::budget::BudgetBreach;
use serde_saphyr::granit_parser::{Event, Parser};
use serde_saphyr::{DuplicateKeyPolicy, Error, NonFiniteFloatPolicy, Options};
use tenon_sdk::serde_json::{self, Value};

const EMPTY: &str = "it holds no value: write a configuration";
const TOO_DEEP: &str = "it is nested too deeply: flatten it";
const TOO_LARGE: &str = "it has too many values, or its aliases expand too far: use fewer";

/// UTF-8 with or without a byte order mark, or UTF-16 with one. Line ends become `\n`.
pub fn decode(bytes: &[u8]) -> Result<String, String> {
    let utf16 = |bytes: &[u8], unit: fn([u8; 2]) -> u16| match bytes.as_chunks() {
        (pairs, []) => char::decode_utf16(pairs.iter().copied().map(unit)).collect::<Result<String, _>>().ok(),
        _ => None,
    };
    let text = match bytes {
        [0xFF, 0xFE, rest @ ..] => utf16(rest, u16::from_le_bytes),
        [0xFE, 0xFF, rest @ ..] => utf16(rest, u16::from_be_bytes),
        _ => String::from_utf8(bytes.to_vec()).ok(),
    };
    let text = text.filter(|text| !text.contains('\0')).ok_or("it is not text: save it as UTF-8")?;
    Ok(text.trim_start_matches('\u{feff}').replace("\r\n", "\n"))
}

pub fn json(text: &str) -> Result<Value, String> {
    if text.trim().is_empty() {
        return Err(EMPTY.into());
    }
    // Into a `Value` nothing has the wrong type, and serde_json's other errors are fixed phrases with a place.
    match serde_json::from_str(text).map_err(|error| format!("it is not valid JSON: {error}"))? {
        Value::Null => Err(EMPTY.into()),
        value => Ok(value),
    }
}

/// Checks every document. It is read as YAML 1.2, so that `on` and `yes` stay two keys.
pub fn check_yaml(text: &str) -> Result<(), String> {
    let mut options = limited();
    options.strict_booleans = true;
    options.ignore_binary_tag_for_string = true;
    yaml(text, options).map(drop)
}

/// The first document, read as Go programs for Kubernetes do: `yes` is true, and the last of two equal keys wins.
pub fn first_yaml(text: &str) -> Result<Value, String> {
    let mut options = limited();
    options.duplicate_keys = DuplicateKeyPolicy::LastWins;
    let mut events = Parser::new_from_str(text).map_while(Result::ok);
    let end = events.find(|(event, _)| matches!(event, Event::DocumentEnd));
    let first = end.and_then(|(_, span)| text.get(..span.start.byte_offset()?)).unwrap_or(text);
    Ok(yaml(first, options)?.swap_remove(0))
}

fn limited() -> Options {
    serde_saphyr::options! {
        with_snippet: false,
        leading_zero_numbers_as_strings: true,
        non_finite_float_policy: NonFiniteFloatPolicy::AsString,
        budget: serde_saphyr::budget! {
            max_depth: 64,
            max_nodes: 250_000,
            max_total_scalar_bytes: 4 << 20,
            max_recorded_anchor_events: 250_000,
            max_recorded_anchor_bytes: 4 << 20,
            // Honest files use one anchor many times, and the totals bound what that can cost.
            enforce_alias_anchor_ratio: false,
        },
        alias_limits: serde_saphyr::alias_limits! { max_total_replayed_events: 50_000 },
    }
}

/// At least one document.
fn yaml(text: &str, options: Options) -> Result<Vec<Value>, String> {
    let mut documents: Vec<Value> = serde_saphyr::from_multiple_with_options(text, options).map_err(|error| {
        let place = error.location().map(|place| format!("line {}, column {}: ", place.line(), place.column()));
        format!("{}{}", place.unwrap_or_default(), cause(&error))
    })?;
    documents.retain(|document| !document.is_null());
    if documents.is_empty() { Err(EMPTY.into()) } else { Ok(documents) }
}

/// In words of our own, since many of the library's quote the text.
fn cause(error: &Error) -> &'static str {
    match error {
        Error::AliasError { error, .. } => cause(error),
        Error::Budget { breach: BudgetBreach::Depth { .. }, .. } | Error::AliasReplayStackDepthExceeded { .. } => {
            TOO_DEEP
        }
        Error::ExternalMessage { msg, .. } if msg.contains("recursion limit") => TOO_DEEP,
        Error::Budget { .. } | Error::AliasReplayLimitExceeded { .. } => TOO_LARGE,
        Error::DuplicateMappingKey { .. } => "a key is there twice: remove one",
        Error::UnknownAnchor { .. } => "an alias has no anchor: define it first, or quote a value that starts with *",
        Error::RecursiveReferencesRequireWeakTypes { .. } => "an alias is inside its own anchor: take it out",
        Error::NullIntoString { .. } | Error::Unexpected { expected: "string scalar", .. } => {
            "a key is null, a list or a mapping: quote it"
        }
        _ => "it is not valid YAML: check the indentation, quotes and brackets",
    }
}
