//! What a configuration's bytes mean in each format.

use serde::Deserialize;
use tenon_sdk::hash::content_hash;

use crate::{document, fingerprint, flux_web};

/// The API server's limit on the values of one Secret.
const SECRET_BYTES: usize = 1 << 20;

#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
pub enum Format {
    #[default]
    FluxWeb,
    #[serde(rename = "YAML")]
    Yaml,
    #[serde(rename = "JSON")]
    Json,
}

pub struct Content {
    /// Equal for two configurations that differ only in how they are written. Changing how it is made rolls every reader.
    pub hash: String,
    /// The defaulted spec as JSON, for `FluxWeb`.
    pub resolved: Option<String>,
}

impl Content {
    /// The error has one entry for each broken rule. None quotes a value.
    pub fn parse(format: Format, bytes: &[u8]) -> Result<Self, Vec<String>> {
        let alone = |problem| vec![problem];
        let text = document::decode(bytes).map_err(alone)?;
        // Maps print in the order of their keys.
        let canonical = match format {
            Format::FluxWeb => flux_web::resolve(&document::first_yaml(&text).map_err(alone)?)?.to_string(),
            Format::Yaml => fingerprint::yaml(&text).map_err(alone)?,
            Format::Json => fingerprint::json(&text).map_err(alone)?,
        };
        let hash = content_hash([&canonical]);
        let resolved = (format == Format::FluxWeb).then_some(canonical);
        if bytes.len() + resolved.as_ref().map_or(0, String::len) > SECRET_BYTES {
            return Err(alone("with resolved.json it is over 1 MiB, the most that a Secret holds: shorten it".into()));
        }
        Ok(Self { hash, resolved })
    }
}
