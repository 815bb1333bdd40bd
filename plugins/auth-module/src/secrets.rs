//! Secret values: written in a spec, or held by a Secret in the stack's namespace.

use tenon_sdk::names;
use tenon_sdk::prelude::*;
use tenon_sdk::secret::{self, Missing};

use crate::kinds::KeySelector;
use crate::references::{Origin, References, labelling_advice};
use crate::site::Site;
use crate::{grants, naming};

const MISSING: &str = "MissingSecret";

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

    /// Looks only in the stack's namespace.
    pub fn find(site: &Site, name: &str, key: &str) -> Result<Result<Self, Missing>> {
        Self::read(&site.object(&Kind::SECRET, name), name, key)
    }

    /// Also plans the Secret's copy, if it has a source. The value is then the source's, which the copy is about to get.
    pub fn find_shared(references: &References, name: &str, key: &str) -> Result<Result<Self, Missing>> {
        match references.follow_secret(name)? {
            Origin::Source(source) => Self::read(&source, name, key),
            _ => Self::find(references.site, name, key),
        }
    }

    /// As [`Self::find_shared`], and waits for a missing value. `user` is what needs it, as a message should name that.
    pub fn require_shared(references: &References, user: &str, name: &str, key: &str) -> Result<Self> {
        let missing = match Self::find_shared(references, name, key)? {
            Ok(value) => return Ok(value),
            Err(missing) => missing,
        };
        Err(match references.follow_secret(name)? {
            Origin::Uncopied(source) => {
                waiting(MISSING, grants::explain(&format!("{user}: {source} cannot be copied into the stack")))
            }
            Origin::Nowhere => wait_for_shared(user, &missing, &labelling_advice(references.site)),
            _ => wait_for(user, &missing),
        })
    }

    /// Pods know `secret` as `name`.
    fn read(secret: &Ref, name: &str, key: &str) -> Result<Result<Self, Missing>> {
        if [naming::CONFIGURATION, naming::ENVIRONMENT_SECRET, naming::MIGRATION_SECRET].contains(&name) {
            return Err(invalid("InvalidReference", format!("{secret} is this plugin's output: use another Secret")));
        }
        let bytes = match secret::read_key(secret, key)? {
            Ok(found) => found.bytes,
            Err(missing) => return Ok(Err(missing)),
        };
        let text = String::from_utf8(bytes).ok().filter(|text| !text.contains('\0'));
        let refuse = || invalid("InvalidSecret", format!("the key {key:?} of {secret} is binary: give it text"));
        Ok(Ok(Self::at(name, key, text.ok_or_else(refuse)?)))
    }
}

pub fn wait_for(user: &str, missing: &Missing) -> tenon_sdk::Error {
    waiting(MISSING, format!("{user}: {missing}"))
}

/// As [`wait_for`], with a second way to get a Secret that does not exist.
pub fn wait_for_shared(user: &str, missing: &Missing, advice: &str) -> tenon_sdk::Error {
    match missing {
        Missing::Secret { .. } => waiting(MISSING, format!("{user}: {missing}, or {advice}")),
        _ => wait_for(user, missing),
    }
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
    pub fn require(&self, references: &References) -> Result<SecretValue> {
        match self {
            Self::Inline(text) => Ok(SecretValue::inline(*text)),
            Self::Reference { field, selector } => {
                SecretValue::require_shared(references, field, &selector.name, &selector.key)
            }
        }
    }

    /// `None` for a missing value that is `optional`. That one is never copied, or a label elsewhere could replace the
    /// generated signing key.
    pub fn read(&self, references: &References) -> Result<Option<SecretValue>> {
        match self {
            Self::Reference { selector, .. } if selector.optional => {
                Ok(SecretValue::find(references.site, &selector.name, &selector.key)?.ok())
            }
            _ => self.require(references).map(Some),
        }
    }
}
