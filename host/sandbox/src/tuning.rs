//! How wasmtime is set up, with a reason for each number.

use std::num::NonZeroUsize;

use tenon_core::spec::MAX_MEMORY;
use wasmtime::{Config, Enabled, Engine, InstanceAllocationStrategy, PoolingAllocationConfig, WasmBacktraceDetails};

use crate::limits::{CALLS_AT_ONCE, CORE_INSTANCES, MEMORIES, TABLE_ELEMENTS, TABLES};

/// All that affects machine code. The compiling and the running engine must agree on it.
fn config() -> Config {
    let mut config = Config::new();
    // Cheaper than fuel, and a guest cannot dodge it.
    config.epoch_interruption(true);
    // A panic's text says more than a trace of a stripped module, and these tables would double its size.
    config.wasm_backtrace_max_frames(None).generate_address_map(false).native_unwind_info(false);
    config
}

pub fn compiling_engine() -> wasmtime::Result<Engine> {
    Engine::new(&config())
}

/// For code that is shipped in the binary. Naming a target leaves out every optional feature of the processor.
pub fn portable_engine() -> wasmtime::Result<Engine> {
    Engine::new(config().target(&format!("{}-unknown-{}", std::env::consts::ARCH, std::env::consts::OS))?)
}

/// For an author's own machine: it maps a trap back to the lines of a module that has debug information.
pub fn debugging_engine() -> wasmtime::Result<Engine> {
    let mut config = config();
    config.generate_address_map(true).wasm_backtrace_details(WasmBacktraceDetails::Enable);
    // A panic alone takes a dozen frames, and wasmtime's default keeps only 20.
    Engine::new(config.wasm_backtrace_max_frames(NonZeroUsize::new(64)))
}

/// The pool reserves a terabyte of address space, which some kernels and `ulimit -v` refuse.
pub fn running_engine() -> wasmtime::Result<Engine> {
    Engine::new(config().allocation_strategy(InstanceAllocationStrategy::Pooling(pool()))).or_else(|error| {
        tracing::warn!(%error, "no room for an instance pool, so calls will be slower");
        compiling_engine()
    })
}

fn pool() -> PoolingAllocationConfig {
    let each = |per_call: usize| (per_call * CALLS_AT_ONCE) as u32;
    let mut pool = PoolingAllocationConfig::new();
    pool.total_component_instances(each(1))
        .total_stacks(each(1))
        .total_core_instances(each(CORE_INSTANCES))
        .total_memories(each(MEMORIES))
        .total_tables(each(TABLES))
        .max_core_instances_per_component(CORE_INSTANCES as u32)
        .max_memories_per_component(MEMORIES as u32)
        .max_memories_per_module(MEMORIES as u32)
        .max_tables_per_component(TABLES as u32)
        .max_tables_per_module(TABLES as u32)
        .table_elements(TABLE_ELEMENTS)
        .max_memory_size(MAX_MEMORY)
        // Resetting the few pages that a call has dirtied is cheaper than faulting them in again.
        .pagemap_scan(Enabled::Auto)
        .linear_memory_keep_resident(512 << 10)
        .table_keep_resident(16 << 10)
        // A warm slot keeps its module's image mapped, so only a few may stay so.
        .max_unused_warm_slots(8);
    pool
}
