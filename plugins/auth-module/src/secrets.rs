//! Secret values: written in a spec, or held by a Secret in the stack's namespace.

use tenon_sdk::names;
use tenon_sdk::prelude::*;
use tenon_sdk::secret::{self, Missing};

use crate::kinds::KeySelector;
use crate::site::Site;
use crate::{configuration, environment, migration};

/// It has no `Debug`, so that it cannot slip into a message.
pub struct SecretValue {
    pub text: String,
    /// The name and key of a Secret that a pod can take it from.
    pub home: Option<(String, String)>,
}

impl SecretValue {
    pub fn inline(text: impl Into<String>) -> Self {
        Self { text: text.into(), home: None }
    }

    pub fn at(secret: &str, key: &str, text: impl Into<String>) -> Self {
        Self { text: text.into(), home: Some((secret.into(), key.into())) }
    }

    pub fn find(site: &Site, name: &str, key: &str) -> Result<Result<Self, Missing>> {
        let secret = site.object(&Kind::SECRET, name);
        if [configuration::NAME, environment::SECRET, migration::SECRET].contains(&name) {
            return Err(invalid("InvalidReference", format!("{secret} is this plugin's output: use another Secret")));
        }
        let bytes = match secret::read_key(&secret, key)? {
            Ok(found) => found.bytes,
            Err(missing) => return Ok(Err(missing)),
        };
        let text = String::from_utf8(bytes).ok().filter(|text| !text.contains('\0'));
        let refuse = || invalid("InvalidSecret", format!("the key {key:?} of {secret} is binary: give it text"));
        Ok(Ok(Self::at(name, key, text.ok_or_else(refuse)?)))
    }
}

pub fn wait_for(user: &str, missing: &Missing) -> tenon_sdk::Error {
    waiting("MissingSecret", format!("{user}: {missing}"))
}

/// A pair of fields such as `secret` and `secretFromSecret`, of which exactly one is set.
pub enum Source<'a> {
    Inline(&'a str),
    Reference { field: String, selector: &'a KeySelector },
}

impl<'a> Source<'a> {
    /// `None` if neither is set. `field` is the first of the pair, as a message should name it.
    pub fn of(field: &str, inline: &'a str, selector: Option<&'a KeySelector>) -> Result<Option<Self>, String> {
        let Some(selector) = selector else { return Ok((!inline.is_empty()).then_some(Self::Inline(inline))) };
        let field = format!("{field}FromSecret");
        if !inline.is_empty() {
            return Err(format!("{field} is set beside a literal value: keep one of the two"));
        }
        if !names::is_object_name(&selector.name) || selector.key.is_empty() {
            return Err(format!("{field} is malformed: give the name and key of a Secret in the stack's namespace"));
        }
        Ok(Some(Self::Reference { field, selector }))
    }

    /// Waits for a missing value even if it is `optional`: the server would go on with a secret that anyone knows.
    pub fn require(&self, site: &Site) -> Result<SecretValue> {
        match self {
            Self::Inline(text) => Ok(SecretValue::inline(*text)),
            Self::Reference { field, selector } => {
                SecretValue::find(site, &selector.name, &selector.key)?.map_err(|missing| wait_for(field, &missing))
            }
        }
    }

    /// `None` for a missing value that is `optional`.
    pub fn read(&self, site: &Site) -> Result<Option<SecretValue>> {
        match self {
            Self::Reference { selector, .. } if selector.optional => {
                Ok(SecretValue::find(site, &selector.name, &selector.key)?.ok())
            }
            _ => self.require(site).map(Some),
        }
    }
}
