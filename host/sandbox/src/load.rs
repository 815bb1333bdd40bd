//! Loads a module: takes its machine code from the cache or the compiler, links it, and sees that it starts.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use tenon_core::message::clip;
use tokio::sync::Semaphore;
use wasmtime::Engine;
use wasmtime::component::{Component, HasSelf, Linker};

use crate::cache::Cache;
use crate::call::Called;
use crate::compile::Compiler;
use crate::guest::Guest;
use crate::module::{Module, Pool};
use crate::pace::Pacer;
use crate::slots::CallSlots;
use crate::wasm::{InvalidModule, Wasm};
use crate::{bindings, limits, tuning};

/// Why wasmtime could not be set up on this machine.
#[derive(Debug, thiserror::Error)]
#[error("cannot start the WebAssembly runtime: {0}")]
pub struct StartError(String);

/// The WebAssembly runtime, which turns components into modules. A process needs one, and clones share it.
#[derive(Clone)]
pub struct Sandbox(Arc<Shared>);

struct Shared {
    engine: Engine,
    linker: Linker<Guest>,
    compiler: Compiler,
    cache: Option<Cache>,
    pool: Arc<Pool>,
    compiles: Semaphore,
}

/// Machine code straight from our own compiler, or from the cache, which has verified that it once was.
enum Code {
    Bytes(Vec<u8>),
    /// Mapped, so that code which never runs takes no memory.
    File(PathBuf),
}

impl Code {
    #[expect(unsafe_code, reason = "wasmtime cannot verify machine code")]
    fn load(self, engine: &Engine) -> wasmtime::Result<Component> {
        match self {
            // SAFETY: we compiled it.
            Self::Bytes(code) => unsafe { Component::deserialize(engine, code) },
            // SAFETY: we compiled it, and the cache never changes a file. A `noexec` mount refuses the mapping.
            Self::File(file) => unsafe { Component::deserialize_file(engine, &file) }
                .or_else(|_| Self::Bytes(std::fs::read(file)?).load(engine)),
        }
    }
}

impl Sandbox {
    /// Starts the runtime. A cache folder that is unusable or not private is reported and left alone.
    pub fn new(compiler: Compiler, cache: Option<&Path>) -> Result<Self, StartError> {
        Self::start(tuning::running_engine(), compiler, cache)
    }

    /// Starts a slower runtime, in which a call that traps ends its output with a backtrace.
    pub fn with_backtraces(cache: Option<&Path>) -> Result<Self, StartError> {
        Self::start(tuning::debugging_engine(), Compiler::InProcess, cache)
    }

    fn start(engine: wasmtime::Result<Engine>, compiler: Compiler, cache: Option<&Path>) -> Result<Self, StartError> {
        let failed = |error: wasmtime::Error| StartError(format!("{error:#}"));
        let engine = engine.map_err(failed)?;
        let mut linker = Linker::new(&engine);
        wasmtime_wasi::p2::add_to_linker_async(&mut linker).map_err(failed)?;
        bindings::Plugin::add_to_linker::<_, HasSelf<_>>(&mut linker, |guest| guest).map_err(failed)?;
        let cache = cache.and_then(|folder| {
            let warn = |error: &_| tracing::warn!(folder = %folder.display(), %error, "compiling without a cache");
            Cache::open(folder, &engine).inspect_err(warn).ok()
        });
        let pacer = Pacer::start(&engine).map_err(|error| StartError(error.to_string()))?;
        let pool = Arc::new(Pool { pacer, slots: CallSlots::new(limits::CALLS_AT_ONCE) });
        let compiles = Semaphore::new(limits::COMPILES_AT_ONCE);
        Ok(Self(Arc::new(Shared { engine, linker, compiler, cache, pool, compiles })))
    }

    /// Compiles a component, unless the cache has it, and checks that it is a plugin which starts.
    pub async fn load(&self, wasm: Wasm) -> Result<Module, InvalidModule> {
        let digest = wasm.digest.clone();
        let component = self.component(wasm).await?;
        let other_world = |error: wasmtime::Error| {
            InvalidModule::new(format!(
                "it is not a component of the world tenon:operator/plugin@1: {error:#}. Build it with tenon-sdk"
            ))
        };
        let linked =
            self.0.linker.instantiate_pre(&component).and_then(bindings::PluginPre::new).map_err(other_world)?;
        let module = Module { digest, linked, pool: self.0.pool.clone() };
        let Called { result, output, .. } = module.probe().await;
        result.map(|()| module).map_err(|fault| does_not_start(&fault.message, &output))
    }

    async fn component(&self, wasm: Wasm) -> Result<Component, InvalidModule> {
        let (digest, key) = (wasm.digest.clone(), wasm.digest.clone());
        let code = match self.blocking(move |shared| shared.cache.as_ref()?.get(&key)).await? {
            Some(file) => Code::File(file),
            None => {
                let _turn = self.0.compiles.acquire().await;
                let code = self.0.compiler.compile(wasm, &self.0.engine).await?;
                self.blocking(move |shared| {
                    let warn = |error: &_| tracing::warn!(%error, "cannot cache a compiled module");
                    let file = shared.cache.as_ref().and_then(|cache| cache.put(&digest, &code).inspect_err(warn).ok());
                    file.map_or(Code::Bytes(code), Code::File)
                })
                .await?
            }
        };
        let component = self.blocking(move |shared| code.load(&shared.engine)).await?;
        component.map_err(|error| match error.is::<std::io::Error>() {
            true => InvalidModule::transient(format!("its compiled code cannot be read: {error:#}")),
            false => InvalidModule::new(format!("it does not fit the sandbox: {error:#}")),
        })
    }

    async fn blocking<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Shared) -> T + Send + 'static,
    ) -> Result<T, InvalidModule> {
        let shared = self.0.clone();
        tokio::task::spawn_blocking(move || work(&shared))
            .await
            .map_err(|error| InvalidModule::transient(format!("loading it failed: {error}")))
    }
}

/// The output is safe to show, since a module that has not started has read nothing.
fn does_not_start(cause: &str, output: &str) -> InvalidModule {
    let words: Vec<_> = output.split_whitespace().collect();
    InvalidModule::new(match words.is_empty() {
        true => format!("it does not start: {cause}"),
        false => format!("it does not start: {cause}. It printed: {}", clip(&words.join(" "), 700)),
    })
}
