//! The sandbox's fixed limits. Time and memory are set in each Plugin.

/// The size of a component, once decompressed.
pub const MODULE_BYTES: usize = 64 << 20;

/// All the text of one plan: its entries, status, conditions and Events.
pub const PLAN_BYTES: usize = 8 << 20;
/// The entries of one plan, barriers included.
pub const PLAN_ENTRIES: usize = 2_000;
/// The condition types that one call may set.
pub const CONDITIONS: usize = 32;
/// The different Events that one call may emit.
pub const EVENTS: usize = 16;
/// The reads of one call. A list counts as one.
pub const READS: usize = 2_000;
/// How many of those may go to outside services.
pub const HTTP_READS: usize = 200;
/// The sends of one plan.
pub const SENDS: usize = 100;
/// All that one call is given in answer to its reads, together with the requests of those to outside services.
pub const READ_BYTES: usize = 32 << 20;
/// What one call may print, on standard output and standard error together.
pub const OUTPUT_BYTES: usize = 64 << 10;

pub(crate) const RANDOM_BYTES_AT_ONCE: u64 = 1 << 20;
pub(crate) const HANDLES: usize = 1_000;
pub(crate) const MEMORIES: usize = 2;
pub(crate) const TABLES: usize = 4;
pub(crate) const TABLE_ELEMENTS: usize = 50_000;
/// A Python component links some twenty core modules.
pub(crate) const CORE_INSTANCES: usize = 128;

/// The instances that wasmtime keeps room for, over all plugins.
pub(crate) const CALLS_AT_ONCE: usize = 128;
/// Low enough that a few stuck plugins cannot take every instance.
pub(crate) const CALLS_AT_ONCE_PER_PLUGIN: usize = 8;
pub(crate) const COMPILES_AT_ONCE: usize = 2;

pub(crate) const CACHE_BYTES: u64 = 512 << 20;
