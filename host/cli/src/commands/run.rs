//! `tenon run`: sets up logging, signals and the sandbox, and runs the host.

use std::io::IsTerminal;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;
use clap::{Args, ValueEnum};
use tenon_core::units;
use tenon_operator::{Ended, Settings};
use tenon_sandbox::{Compiler, DEFAULT_CONTAINER_MEMORY, Sandbox};
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;
use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt::format::{Writer, debug_fn};
use tracing_subscriber::prelude::*;

use crate::bundle::BUNDLE;
use crate::connection::{Connection, dns_label};

#[derive(Clone, Copy, ValueEnum)]
enum LogFormat {
    Text,
    Json,
}

// The last of a repeated flag wins, so that the chart's `extraArgs` can override its own.
#[derive(Args)]
#[command(args_override_self = true)]
pub struct Run {
    /// Where to serve /healthz, /readyz and /metrics. `[::]:PORT` serves both IPv6 and IPv4
    #[arg(long, default_value = "127.0.0.1:8080", value_name = "ADDR")]
    listen: SocketAddr,
    /// Serve only the Plugins labelled tenon.dev/shard=NAME [default: those with no such label]
    #[arg(long, value_name = "NAME", value_parser = dns_label)]
    shard: Option<String>,
    /// The form of the log, which goes to standard error
    #[arg(long, value_enum, default_value = "text", value_name = "FORMAT")]
    log_format: LogFormat,
    /// error, warn, info, debug or trace
    #[arg(long, default_value = "info", value_name = "LEVEL")]
    log_level: LevelFilter,
    /// Where compiled modules are kept [default: ~/.cache/tenon]
    #[arg(long, value_name = "DIR")]
    cache_dir: Option<PathBuf>,
    /// The most memory that compiling one module may take
    #[arg(long, default_value = "1Gi", value_name = "SIZE", value_parser = units::bytes)]
    compile_memory: usize,
    /// The container's memory limit. Plugins may reserve half of it, and --compile-memory is lowered to fit in it [default: 3 GiB for plugins]
    #[arg(long, env = "TENON_MEMORY_LIMIT", hide_env_values = true, value_name = "SIZE", value_parser = size_or_bytes)]
    memory_limit: Option<usize>,
    /// The most time that compiling one module may take
    #[arg(long, default_value = "2m", value_name = "DURATION", value_parser = units::duration)]
    compile_timeout: Duration,
    /// How often each watch is renewed, and so how long a silent one can go unnoticed
    #[arg(long, default_value = "1m", value_name = "DURATION", value_parser = whole_seconds)]
    watch_timeout: Duration,
    /// How long a leader that has died keeps a standby waiting
    #[arg(long, default_value = "15s", value_name = "DURATION", value_parser = whole_seconds)]
    lease_duration: Duration,
}

/// Parses a duration and drops any fraction, because the Kubernetes API takes these in seconds.
fn whole_seconds(text: &str) -> Result<Duration, String> {
    let duration = units::duration(text)?;
    if (1..=3600).contains(&duration.as_secs()) {
        Ok(Duration::from_secs(duration.as_secs()))
    } else {
        Err("use from 1s to 1h".into())
    }
}

/// Kubernetes gives a container its limit as a bare number of bytes.
fn size_or_bytes(text: &str) -> Result<usize, String> {
    text.parse().or_else(|_| units::bytes(text))
}

/// The host keeps a third of the limit, up to 1 GiB, and the two compiles that may run at once share the rest.
fn room_for_a_compile(memory_limit: usize) -> usize {
    let for_the_host = (memory_limit / 3).min(1 << 30);
    ((memory_limit - for_the_host) / 2) >> 20 << 20
}

impl Run {
    /// Runs the host until a signal stops it or it cannot go on.
    pub async fn run(self, connection: &Connection) -> Result<ExitCode> {
        self.start_logging();
        let stop = stop_on_signals()?;
        let api = connection.open().await?;
        let program = tenon_sandbox::precompiled::own_program()?;
        let compiler = Compiler::Child { program, memory: self.compile_cap(), timeout: self.compile_timeout };
        let cache = self.cache_dir.or_else(tenon_sandbox::user_cache);
        let sandbox =
            Sandbox::in_container(compiler, cache.as_deref(), self.memory_limit.unwrap_or(DEFAULT_CONTAINER_MEMORY))?;
        let machine = std::env::var("HOSTNAME").unwrap_or_else(|_| "tenon".into());
        let settings = Settings {
            namespace: connection.host_namespace(),
            shard: self.shard,
            identity: format!("{machine}_{:x}", jiff::Timestamp::now().as_nanosecond()),
            listen: self.listen,
            watch_timeout: self.watch_timeout,
            lease_duration: self.lease_duration,
            bundle: BUNDLE,
            plain_http: connection.plain_http.clone(),
        };
        let ended = tenon_operator::run(api, sandbox, settings, stop).await?;
        Ok(if ended == Ended::Stopped { ExitCode::SUCCESS } else { crate::output::ERROR.into() })
    }

    /// With cgroup v2 the kernel kills a whole container that passes its limit, so a compiler must reach its cap first.
    fn compile_cap(&self) -> usize {
        let Some(room) = self.memory_limit.map(room_for_a_compile).filter(|room| *room < self.compile_memory) else {
            return self.compile_memory;
        };
        tracing::warn!(
            cap = units::show_bytes(room),
            "the memory limit leaves a compile less than --compile-memory: if a module needs more, raise the limit"
        );
        room
    }

    fn start_logging(&self) {
        // Libraries stay silent at every level: theirs may quote requests, and so Secrets. Their errors reach ours.
        let filter = Targets::new().with_target("tenon", self.log_level);
        // Each write is logged, so plain text has a clock and a formatter that cost less than the library's own.
        let clock: fn(&mut Writer<'_>) -> std::fmt::Result = |line| write!(line, "{:.6}", jiff::Timestamp::now());
        let plain_field = debug_fn(|line, field, value| match field.name() {
            "message" => write!(line, "{value:?}"),
            name => write!(line, "{name}={value:?}"),
        });
        let layer = tracing_subscriber::fmt::layer().with_writer(std::io::stderr).with_target(false).with_timer(clock);
        let layer = match self.log_format {
            LogFormat::Text if std::io::stderr().is_terminal() => layer.with_ansi(true).boxed(),
            LogFormat::Text => layer.with_ansi(false).fmt_fields(plain_field.delimited(" ")).boxed(),
            LogFormat::Json => layer.json().flatten_event(true).boxed(),
        };
        let _ = tracing::subscriber::set_global_default(tracing_subscriber::registry().with(layer).with(filter));
    }
}

/// Returns a token that SIGTERM or SIGINT cancels.
fn stop_on_signals() -> std::io::Result<CancellationToken> {
    let stop = CancellationToken::new();
    for kind in [SignalKind::terminate(), SignalKind::interrupt()] {
        let (mut signals, stop) = (signal(kind)?, stop.clone());
        tokio::spawn(async move {
            signals.recv().await;
            stop.cancel();
        });
    }
    Ok(stop)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_memory_limit_is_a_size_or_a_number_of_bytes() {
        assert_eq!(["256Mi", "268435456"].map(size_or_bytes), [Ok(256 << 20), Ok(256 << 20)]);
    }

    #[test]
    fn two_compiles_and_the_host_fit_in_the_memory_limit() {
        for (limit, room) in [(512, 170), (1024, 341), (3072, 1024), (5120, 2048)] {
            assert_eq!(room_for_a_compile(limit << 20), room << 20);
        }
    }
}
