//! Secrets as bytes, with the base64 out of sight.

use std::collections::BTreeMap;
use std::fmt;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{Metadata, Ref, Result, cluster};

/// A Secret that was read. It has no `Debug`, so that it cannot slip into a message.
#[derive(Clone, Deserialize)]
pub struct Secret {
    #[allow(missing_docs)]
    pub metadata: Metadata,
    /// Such as `Opaque`.
    #[serde(default)]
    pub r#type: String,
    #[serde(default)]
    data: BTreeMap<String, Option<String>>,
}

impl Secret {
    /// One key's bytes.
    pub fn bytes(&self, key: &str) -> Option<Vec<u8>> {
        BASE64_STANDARD.decode(self.data.get(key)?.as_deref().unwrap_or_default()).ok()
    }

    /// One key's text, if it is UTF-8.
    pub fn text(&self, key: &str) -> Option<String> {
        String::from_utf8(self.bytes(key)?).ok()
    }

    /// Each key with its bytes, in order.
    pub fn entries(&self) -> impl Iterator<Item = (&str, Vec<u8>)> {
        self.data.keys().filter_map(|key| Some((key.as_str(), self.bytes(key)?)))
    }

    /// A Secret to [apply](crate::plan::apply). Set more on it as on any JSON: `secret["metadata"]["namespace"] = ...`.
    pub fn manifest<K: AsRef<str>, V: AsRef<[u8]>>(name: &str, data: impl IntoIterator<Item = (K, V)>) -> Value {
        let data =
            data.into_iter().map(|(key, value)| (key.as_ref().to_owned(), Value::from(BASE64_STANDARD.encode(value))));
        json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "data": Value::Object(data.collect())})
    }
}

/// Why a key has no value. It displays as a message that names the Secret, the key and the cure.
#[derive(Clone, Debug, PartialEq)]
#[allow(missing_docs)]
pub enum Missing {
    Secret { secret: Ref, key: String },
    Key { secret: Ref, key: String },
    Empty { secret: Ref, key: String },
}

impl fmt::Display for Missing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Secret { secret, key } => write!(f, "{secret} does not exist: create it, with the key {key:?}"),
            Self::Key { secret, key } => write!(f, "{secret} has no key {key:?}: add it"),
            Self::Empty { secret, key } => write!(f, "the key {key:?} of {secret} is empty: give it a value"),
        }
    }
}

/// A value that is not empty, and the Secret that held it.
pub struct Found {
    #[allow(missing_docs)]
    pub bytes: Vec<u8>,
    /// The Secret's.
    pub metadata: Metadata,
}

/// Reads one key: `read_key(&secret, "token")?.map_err(|missing| waiting("NoToken", missing.to_string()))?`.
pub fn read_key(secret: &Ref, key: &str) -> Result<Result<Found, Missing>> {
    let found = cluster::get::<Secret>(secret)?.map(|found| (found.bytes(key), found.metadata));
    let (secret, key) = (secret.clone(), key.to_owned());
    Ok(match found {
        None => Err(Missing::Secret { secret, key }),
        Some((None, _)) => Err(Missing::Key { secret, key }),
        Some((Some(bytes), _)) if bytes.is_empty() => Err(Missing::Empty { secret, key }),
        Some((Some(bytes), metadata)) => Ok(Found { bytes, metadata }),
    })
}
