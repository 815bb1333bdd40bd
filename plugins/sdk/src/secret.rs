//! Reads and plans Secrets, and takes care of their base64 encoding.

use std::collections::BTreeMap;
use std::fmt;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{Metadata, Ref, Result, cluster};

/// A live Secret, as `cluster::get::<Secret>` returns it. It has no `Debug`, so that its values cannot slip into a
/// message.
#[derive(Clone, Deserialize)]
pub struct Secret {
    /// The Secret's name, labels, owners and other metadata.
    pub metadata: Metadata,
    /// The Secret's type, such as `Opaque`.
    #[serde(default)]
    pub r#type: String,
    #[serde(default)]
    data: BTreeMap<String, Option<String>>,
}

impl Secret {
    /// Returns the decoded value of one key, or `None` if the Secret lacks the key.
    pub fn bytes(&self, key: &str) -> Option<Vec<u8>> {
        BASE64_STANDARD.decode(self.data.get(key)?.as_deref().unwrap_or_default()).ok()
    }

    /// Returns the value of one key as text, or `None` if the key is missing or its value is not UTF-8.
    pub fn text(&self, key: &str) -> Option<String> {
        String::from_utf8(self.bytes(key)?).ok()
    }

    /// Returns each key with its decoded value, sorted by key.
    pub fn entries(&self) -> impl Iterator<Item = (&str, Vec<u8>)> {
        self.data.keys().filter_map(|key| Some((key.as_str(), self.bytes(key)?)))
    }

    /// Builds a Secret to [apply](crate::plan::apply) from plain values. The result is ordinary JSON, so you can set
    /// more on it: `secret["metadata"]["namespace"] = "shop".into()`.
    pub fn manifest<K: AsRef<str>, V: AsRef<[u8]>>(name: &str, data: impl IntoIterator<Item = (K, V)>) -> Value {
        let data =
            data.into_iter().map(|(key, value)| (key.as_ref().to_owned(), Value::from(BASE64_STANDARD.encode(value))));
        json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "data": Value::Object(data.collect())})
    }
}

/// Why [`read_key`] found no value. It displays as a message that names the Secret and the key, and says what to do.
#[derive(Clone, Debug, PartialEq)]
pub enum Missing {
    /// The Secret does not exist.
    Secret {
        /// The Secret that was read.
        secret: Ref,
        /// The key that was asked for.
        key: String,
    },
    /// The Secret exists, but lacks the key.
    Key {
        /// The Secret that was read.
        secret: Ref,
        /// The key that was asked for.
        key: String,
    },
    /// The key exists, but its value is empty.
    Empty {
        /// The Secret that was read.
        secret: Ref,
        /// The key that was asked for.
        key: String,
    },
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

/// The value that [`read_key`] found.
pub struct Found {
    /// The decoded value, which is never empty.
    pub bytes: Vec<u8>,
    /// The metadata of the Secret that holds the value.
    pub metadata: Metadata,
}

/// Reads one key of a Secret. The inner `Err` says why there is no value, which a plugin most often waits for:
/// `read_key(&secret, "token")?.map_err(|missing| waiting("NoToken", missing.to_string()))?`.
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
