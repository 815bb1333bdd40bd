//! The few places where an object can be. They are few so that plans, copies and strangers often meet.

use std::fmt;

use tenon_e2e::puppet::API_VERSION;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Secret,
    ConfigMap,
    Service,
    Deployment,
    Gadget,
}

pub const KINDS: [Kind; 5] = [Kind::Secret, Kind::ConfigMap, Kind::Service, Kind::Deployment, Kind::Gadget];

impl Kind {
    pub fn name(self) -> String {
        format!("{self:?}")
    }

    pub fn api_version(self) -> &'static str {
        match self {
            Self::Deployment => "apps/v1",
            Self::Gadget => API_VERSION,
            _ => "v1",
        }
    }

    pub fn group(self) -> &'static str {
        self.api_version().split_once('/').map_or("", |(group, _)| group)
    }

    /// The one field that plans change and the API server will not.
    pub fn immutable_field(self) -> Option<&'static str> {
        match self {
            Self::Secret => Some("/type"),
            Self::Deployment => Some("/spec/selector"),
            Self::Gadget => Some("/spec/class"),
            Self::ConfigMap | Self::Service => None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Slot {
    pub kind: Kind,
    /// Whether it is outside the parent's namespace, where a child can have no owner reference.
    pub is_far: bool,
    pub name: &'static str,
}

impl Slot {
    pub fn all() -> impl Iterator<Item = Self> {
        let places = [(false, "a"), (false, "b"), (true, "a")];
        KINDS.into_iter().flat_map(move |kind| places.map(|(is_far, name)| Self { kind, is_far, name }))
    }
}

impl fmt::Display for Slot {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{:?}/{}{}", self.kind, if self.is_far { "far/" } else { "" }, self.name)
    }
}
