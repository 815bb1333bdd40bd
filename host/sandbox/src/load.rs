//! Loads a module: takes its machine code from the cache, the binary or the compiler, links it, and sees that it starts.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use tokio::sync::Semaphore;
use wasmtime::Engine;
use wasmtime::component::{Component, HasSelf, Linker};

use crate::cache::Cache;
use crate::call::Called;
use crate::compile::Compiler;
use crate::guest::Guest;
use crate::memory::{DEFAULT_CONTAINER_MEMORY, MemoryBudget};
use crate::module::{Loaded, Module, Pool};
use crate::pace::Pacer;
use crate::slots::CallSlots;
use crate::wasm::{InvalidModule, Wasm};
use crate::{bindings, limits, precompiled, tuning};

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
    /// A compile that nothing waits for needs one of these first. So at most that many are ever ahead of an urgent one.
    idle_compiles: Semaphore,
    /// Each digest that is being loaded, or that a module still has.
    loaded: Mutex<HashMap<String, Weak<Loaded>>>,
}

/// Machine code from our own compiler or binary, or from the cache, which has verified that it once was.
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

impl Shared {
    /// Code that this engine refuses, as that for another processor, counts as none.
    fn already_compiled(&self, digest: &str) -> Option<Component> {
        let cached = self.cache.as_ref().and_then(|cache| cache.get(digest)).map(Code::File);
        let code = cached.or_else(|| Some(self.keep(digest, precompiled::find(digest)?)))?;
        let note = |error: &_| tracing::info!(digest, %error, "the machine code at hand cannot be used here");
        code.load(&self.engine).inspect_err(note).ok()
    }

    /// Puts code into the cache if it can, so that it is mapped from there.
    fn keep(&self, digest: &str, code: Vec<u8>) -> Code {
        let warn = |error: &_| tracing::warn!(%error, "cannot cache a compiled module");
        let file = self.cache.as_ref().and_then(|cache| cache.put(digest, &code).inspect_err(warn).ok());
        file.map_or(Code::Bytes(code), Code::File)
    }
}

impl Sandbox {
    /// Starts the runtime. A cache folder that is unusable or not private is reported and left alone.
    pub fn new(compiler: Compiler, cache: Option<&Path>) -> Result<Self, StartError> {
        Self::in_container(compiler, cache, DEFAULT_CONTAINER_MEMORY)
    }

    /// The same for a process that may use `memory` bytes in all. The guests get a part of that.
    pub fn in_container(compiler: Compiler, cache: Option<&Path>, memory: usize) -> Result<Self, StartError> {
        Self::start(tuning::running_engine(), compiler, cache, memory)
    }

    /// Starts a slower runtime, in which a call that traps ends its output with a backtrace.
    pub fn with_backtraces(cache: Option<&Path>) -> Result<Self, StartError> {
        Self::start(tuning::debugging_engine(), Compiler::InProcess, cache, DEFAULT_CONTAINER_MEMORY)
    }

    fn start(
        engine: wasmtime::Result<Engine>,
        compiler: Compiler,
        cache: Option<&Path>,
        memory: usize,
    ) -> Result<Self, StartError> {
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
        let (slots, memory) = (CallSlots::new(limits::CALLS_AT_ONCE), MemoryBudget::for_container(memory));
        let (pool, loaded) = (Arc::new(Pool { pacer, slots, memory }), Mutex::default());
        let [compiles, idle_compiles] = [limits::COMPILES_AT_ONCE; 2].map(Semaphore::new);
        Ok(Self(Arc::new(Shared { engine, linker, compiler, cache, pool, compiles, idle_compiles, loaded })))
    }

    /// Refuses a Plugin's memory limit that no call could ever reserve, and says what to do.
    pub fn check_memory_limit(&self, limit: usize) -> Result<(), String> {
        self.0.pool.memory.check(limit)
    }

    /// Compiles a component, unless that has been done, and checks that it is a plugin which starts.
    pub async fn load(&self, wasm: Wasm) -> Result<Module, InvalidModule> {
        self.load_in_turn(wasm, async { true }).await
    }

    /// As [`Self::load`]. If it must be compiled, it lets other modules go first unless `is_urgent`.
    pub async fn load_in_turn(
        &self,
        wasm: Wasm,
        is_urgent: impl Future<Output = bool>,
    ) -> Result<Module, InvalidModule> {
        let (digest, loaded) = (wasm.digest.clone(), self.shared_load(&wasm.digest));
        let linked = loaded.get_or_init(|| self.link(wasm, is_urgent)).await.clone()?;
        Ok(Module { digest, linked, pool: self.0.pool.clone(), _loaded: loaded })
    }

    fn shared_load(&self, digest: &str) -> Arc<Loaded> {
        let mut all = self.0.loaded.lock();
        all.get(digest).and_then(Weak::upgrade).unwrap_or_else(|| {
            let loaded = Arc::default();
            all.retain(|_, other| other.strong_count() > 0);
            all.insert(digest.into(), Arc::downgrade(&loaded));
            loaded
        })
    }

    async fn link(
        &self,
        wasm: Wasm,
        is_urgent: impl Future<Output = bool>,
    ) -> Result<bindings::PluginPre<Guest>, InvalidModule> {
        let digest = wasm.digest.clone();
        let component = self.component(wasm, is_urgent).await?;
        let other_world = |error: wasmtime::Error| {
            InvalidModule::new(format!(
                "it is not a component of the world tenon:operator/plugin@1: {error:#}. Build it with tenon-sdk"
            ))
        };
        let linked =
            self.0.linker.instantiate_pre(&component).and_then(bindings::PluginPre::new).map_err(other_world)?;
        let module = Module { digest, linked, pool: self.0.pool.clone(), _loaded: Arc::default() };
        let Called { result, output, .. } = module.probe().await;
        result.map(|()| module.linked).map_err(|fault| does_not_start(&fault.message, &output))
    }

    async fn component(&self, wasm: Wasm, is_urgent: impl Future<Output = bool>) -> Result<Component, InvalidModule> {
        let (digest, key) = (wasm.digest.clone(), wasm.digest.clone());
        if let Some(component) = self.blocking(move |shared| shared.already_compiled(&key)).await? {
            return Ok(component);
        }
        let code = {
            let _behind_the_urgent = if is_urgent.await { None } else { Some(self.0.idle_compiles.acquire().await) };
            let _turn = self.0.compiles.acquire().await;
            self.0.compiler.compile(wasm, &self.0.engine).await?
        };
        tracing::info!(digest, "compiled a module");
        let component = self.blocking(move |shared| shared.keep(&digest, code).load(&shared.engine)).await?;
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
    let printed = if output.trim().is_empty() { "" } else { ". It printed: " };
    InvalidModule::new(format!("it does not start: {cause}{printed}{output}"))
}
