//! Where a plugin's module comes from: the binary's bundle, a ConfigMap, a registry, or a stored revision.

pub mod bundle;
mod keys_watch;
mod packed;
pub mod parts;
pub mod registry;
mod source;
mod stored;

pub(crate) use self::keys_watch::KeysWatch;
pub(crate) use self::packed::unloadable;
pub use self::packed::{CONFIG_MAP_BYTES, Packed};
pub use self::source::{MODULE_KEY, Sources, config_map_of, default_config_map};
pub use self::stored::RevisionStore;
