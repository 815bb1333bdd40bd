//! Runs plugins under wasmtime: compile and link once for each module, then a fresh instance for each call.

mod bindings;
mod cache;
mod call;
pub mod compile;
mod guest;
pub mod limits;
pub mod pace;
mod tuning;
mod wasi;
pub mod wasm;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use tokio::sync::Semaphore;
use wasmtime::Engine;
use wasmtime::component::{Component, HasSelf, Linker};

pub use call::{Call, Called, Export, Moment};
pub use compile::Compiler;
pub use guest::Reader;
pub use wasm::{InvalidModule, Wasm};

use crate::cache::Cache;
use crate::guest::Guest;

#[derive(Debug, thiserror::Error)]
#[error("cannot start the WebAssembly runtime: {0}")]
pub struct StartError(String);

/// Where this user's compiled modules are kept unless a flag says otherwise.
pub fn user_cache() -> Option<PathBuf> {
    let stated = std::env::var_os("XDG_CACHE_HOME").filter(|folder| !folder.is_empty()).map(Into::into);
    Some(stated.or_else(|| std::env::home_dir().map(|home| home.join(".cache")))?.join("tenon"))
}

/// One for the process. Cheap to clone.
#[derive(Clone)]
pub struct Sandbox(Arc<Shared>);

struct Shared {
    engine: Engine,
    linker: Linker<Guest>,
    compiler: Compiler,
    cache: Option<Cache>,
    pacer: pace::Pacer,
    calls: Semaphore,
    compiles: Semaphore,
}

/// A compiled and linked plugin. Its machine code is freed with it.
pub struct Module {
    pub digest: String,
    linked: bindings::PluginPre<Guest>,
    sandbox: Sandbox,
    calls: Semaphore,
}

impl Module {
    /// The names of its imports, and of its exports.
    pub fn interfaces(&self) -> (Vec<String>, Vec<String>) {
        let (component, engine) = (self.linked.instance_pre().component().component_type(), &self.sandbox.0.engine);
        (
            component.imports(engine).map(|(name, _)| name.into()).collect(),
            component.exports(engine).map(|(name, _)| name.into()).collect(),
        )
    }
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
    /// A cache folder that is unusable or not private is reported and left alone.
    pub fn new(compiler: Compiler, cache: Option<&Path>) -> Result<Self, StartError> {
        let failed = |error: wasmtime::Error| StartError(format!("{error:#}"));
        let engine = tuning::running_engine().map_err(failed)?;
        let mut linker = Linker::new(&engine);
        wasmtime_wasi::p2::add_to_linker_async(&mut linker).map_err(failed)?;
        bindings::Plugin::add_to_linker::<_, HasSelf<_>>(&mut linker, |guest| guest).map_err(failed)?;
        let cache = cache.and_then(|folder| {
            let warn = |error: &_| tracing::warn!(folder = %folder.display(), %error, "compiling without a cache");
            Cache::open(folder, &engine).inspect_err(warn).ok()
        });
        let pacer = pace::Pacer::start(&engine).map_err(|error| StartError(error.to_string()))?;
        let (calls, compiles) = (Semaphore::new(limits::CALLS_AT_ONCE), Semaphore::new(limits::COMPILES_AT_ONCE));
        Ok(Self(Arc::new(Shared { engine, linker, compiler, cache, pacer, calls, compiles })))
    }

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
        let calls = Semaphore::new(limits::CALLS_AT_ONCE_PER_MODULE);
        let module = Module { digest, linked, sandbox: self.clone(), calls };
        module.probe().await.map_err(|fault| InvalidModule::new(format!("it does not start: {}", fault.message)))?;
        Ok(module)
    }

    async fn component(&self, wasm: Wasm) -> Result<Component, InvalidModule> {
        let (digest, key) = (wasm.digest.clone(), wasm.digest.clone());
        let code = match self.blocking(move |shared| shared.cache.as_ref()?.get(&key)).await? {
            Some(file) => Code::File(file),
            None => {
                let _turn = self.0.compiles.acquire().await;
                let code = self.0.compiler.compile(wasm).await?;
                self.blocking(move |shared| {
                    let warn = |error: &_| tracing::warn!(%error, "cannot cache a compiled module");
                    let file = shared.cache.as_ref().and_then(|cache| cache.put(&digest, &code).inspect_err(warn).ok());
                    file.map_or(Code::Bytes(code), Code::File)
                })
                .await?
            }
        };
        let component = self.blocking(move |shared| code.load(&shared.engine)).await?;
        component.map_err(|error| InvalidModule::new(format!("it does not fit the sandbox: {error:#}")))
    }

    async fn blocking<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Shared) -> T + Send + 'static,
    ) -> Result<T, InvalidModule> {
        let shared = self.0.clone();
        tokio::task::spawn_blocking(move || work(&shared))
            .await
            .map_err(|error| InvalidModule::new(format!("loading it failed: {error}")))
    }
}
