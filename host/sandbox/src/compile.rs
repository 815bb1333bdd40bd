//! Turns a component into machine code.
//!
//! Compiling is not covered by the guest's limits, and can take hundreds of megabytes that the process never gives
//! back. So the host has a child do it.

use std::io::{Read, Write};
use std::path::PathBuf;
use std::process::Stdio;
use std::time::Duration;

use rustix::process::{Resource, Rlimit, setrlimit};
use tenon_core::units::show_bytes;
use tokio::io::AsyncWriteExt;
use tokio::process::Command;
use wasmtime::Engine;

use crate::tuning;
use crate::wasm::{InvalidModule, Wasm};

/// The subcommand of [`Compiler::Child`]'s program that calls [`serve`], with the two caps as its arguments.
pub const SUBCOMMAND: &str = "compile-module";

/// The child's exit status for a module that is not valid. Any other failure says nothing of the module.
const REFUSED: u8 = 65;

/// Where modules are compiled.
pub enum Compiler {
    /// For short-lived commands that run the caller's own module.
    InProcess,
    /// For the host, which must outlive a compiler that runs out of memory.
    Child {
        /// The program that has [`SUBCOMMAND`].
        program: PathBuf,
        /// The cap on the child's memory, in bytes.
        memory: usize,
        /// The cap on the child's time.
        timeout: Duration,
    },
}

impl Compiler {
    pub(crate) async fn compile(&self, wasm: Wasm, engine: &Engine) -> Result<Vec<u8>, InvalidModule> {
        let Self::Child { program, memory, timeout } = self else {
            let engine = engine.clone();
            return tokio::task::spawn_blocking(move || machine_code(&wasm.bytes, Ok(engine)))
                .await
                .map_err(|error| InvalidModule::transient(format!("compiling it failed: {error}")))?;
        };
        let broke = |error: &std::io::Error| {
            let advice = format!("see that the host may start {} as a process", program.display());
            InvalidModule::transient(format!("the compiler could not be run ({error}): {advice}"))
        };
        let mut child = Command::new(program)
            .args([SUBCOMMAND, &memory.to_string(), &(timeout.as_secs() + 1).to_string()])
            .env_clear()
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .kill_on_drop(true)
            .spawn()
            .map_err(|error| broke(&error))?;
        let compiling = async {
            if let Some(mut stdin) = child.stdin.take() {
                // If the child dies early, its exit status says why.
                let _ = stdin.write_all(&wasm.bytes).await;
            }
            child.wait_with_output().await
        };
        let too_slow = |_| {
            InvalidModule::transient(format!(
                "it takes over {timeout:?} to compile: make it smaller, or raise --compile-timeout"
            ))
        };
        let output =
            tokio::time::timeout(*timeout, compiling).await.map_err(too_slow)?.map_err(|error| broke(&error))?;
        match output.status.code() {
            Some(0) => Ok(output.stdout),
            Some(code) if code == i32::from(REFUSED) => {
                Err(InvalidModule::new(String::from_utf8_lossy(&output.stderr)))
            }
            _ => Err(InvalidModule::transient(format!(
                "the compiler stopped ({}), most likely for want of more than {} of memory: build without LTO, or raise --compile-memory and any memory limit of the container",
                output.status,
                show_bytes(*memory)
            ))),
        }
    }
}

fn machine_code(component: &[u8], engine: wasmtime::Result<Engine>) -> Result<Vec<u8>, InvalidModule> {
    let compiled = engine.and_then(|engine| engine.precompile_component(component));
    compiled.map_err(|error| InvalidModule::new(format!("it is not valid WebAssembly ({error:#}): build it again")))
}

/// The child's whole life: a component on standard input, machine code on standard output. Returns its exit status.
pub fn serve(memory: u64, cpu_seconds: u64) -> std::io::Result<u8> {
    // The cap on CPU time ends a child whose host was killed.
    for (resource, cap) in [(Resource::Data, memory), (Resource::Cpu, cpu_seconds), (Resource::Core, 0)] {
        let cap = rustix::process::getrlimit(resource).maximum.map_or(cap, |highest| cap.min(highest));
        setrlimit(resource, Rlimit { current: Some(cap), maximum: Some(cap) })?;
    }
    // If the container runs out of memory first, the kernel should pick this process and spare the host.
    let _ = std::fs::write("/proc/self/oom_score_adj", "1000");
    let mut component = Vec::new();
    std::io::stdin().read_to_end(&mut component)?;
    match machine_code(&component, tuning::compiling_engine()) {
        Ok(code) => std::io::stdout().write_all(&code).and_then(|()| std::io::stdout().flush()).map(|()| 0),
        Err(refusal) => write!(std::io::stderr(), "{refusal}").map(|()| REFUSED),
    }
}
