//! `tenon run`.

use std::io::IsTerminal;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;
use clap::{Args, ValueEnum};
use tenon_core::units;
use tenon_operator::{Ended, Settings};
use tenon_sandbox::{Compiler, Sandbox};
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;
use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use crate::BUNDLE;
use crate::connection::{Connection, dns_label};

#[derive(Clone, Copy, ValueEnum)]
enum LogFormat {
    Text,
    Json,
}

#[derive(Args)]
pub struct Run {
    /// Where to serve /healthz, /readyz and /metrics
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

fn whole_seconds(text: &str) -> Result<Duration, String> {
    let duration = units::duration(text)?;
    if (1..=3600).contains(&duration.as_secs()) {
        Ok(Duration::from_secs(duration.as_secs()))
    } else {
        Err("use from 1s to 1h".into())
    }
}

impl Run {
    pub async fn run(self, connection: &Connection) -> Result<ExitCode> {
        self.start_logging();
        let stop = stop_on_signals()?;
        let api = connection.open().await?;
        // This path still leads to the running program after an upgrade has replaced the file.
        let program = Some(PathBuf::from("/proc/self/exe"))
            .filter(|path| path.exists())
            .map_or_else(std::env::current_exe, Ok)?;
        let compiler = Compiler::Child { program, memory: self.compile_memory, timeout: self.compile_timeout };
        let sandbox = Sandbox::new(compiler, self.cache_dir.or_else(tenon_sandbox::user_cache).as_deref())?;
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

    fn start_logging(&self) {
        // Libraries stay silent at every level: theirs may quote requests, and so Secrets. Their errors reach ours.
        let filter = Targets::new().with_target("tenon", self.log_level);
        let layer = tracing_subscriber::fmt::layer().with_writer(std::io::stderr).with_target(false);
        let layer = match self.log_format {
            LogFormat::Text => layer.with_ansi(std::io::stderr().is_terminal()).boxed(),
            LogFormat::Json => layer.json().flatten_event(true).boxed(),
        };
        let _ = tracing::subscriber::set_global_default(tracing_subscriber::registry().with(layer.with_filter(filter)));
    }
}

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
