//! Runs plugins under wasmtime: compile and link once for each module, then a fresh instance for each call.
//!
//! [`Sandbox::load`] turns a [`Wasm`] into a [`Module`], and [`Module::call`] runs it. A call takes one of its Plugin's
//! [`CallSlots`], reads through a [`Reader`], and stays within [`limits`].

mod backtrace;
mod bindings;
mod cache;
mod call;
pub mod compile;
mod guest;
pub mod limits;
mod load;
mod memory;
mod module;
pub mod pace;
pub mod precompiled;
mod reads;
mod slots;
mod tuning;
mod wasi;
pub mod wasm;

pub use backtrace::BACKTRACE_HEADING;
pub use cache::user_cache;
pub use call::{Call, Called, Export, Moment};
pub use compile::Compiler;
pub use load::{Sandbox, StartError};
pub use memory::DEFAULT_CONTAINER_MEMORY;
pub use module::Module;
pub use reads::Reader;
pub use slots::CallSlots;
pub use wasm::{InvalidModule, Wasm};
