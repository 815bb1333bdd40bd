//! The three ways into a database. Each has a host, a Service and routes of its own.

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    ReadWrite,
    ReadOnly,
    Pooler,
}

impl Role {
    /// The roles whose routes are made only under the setting `readOnlyAndPooler`.
    pub const SIDE: [Self; 2] = [Self::ReadOnly, Self::Pooler];

    /// What follows the database's name in the names of the role's routes.
    pub fn suffix(self) -> &'static str {
        match self {
            Self::ReadWrite => "-rw",
            Self::ReadOnly => "-ro",
            Self::Pooler => "-pooler",
        }
    }
}
