//! A running `tenon run`.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::path::Path;
use std::process::{Child, Command, ExitStatus};
use std::sync::Once;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use tempfile::NamedTempFile;
use tenon_sandbox::{Compiler, Sandbox, Wasm};

use crate::{block_on, bundled_module, eventually, eventually_equals};

/// A host process, which is stopped when this is dropped. Its log is printed if the test is failing.
pub struct Host {
    process: Child,
    log: NamedTempFile,
    /// Where it serves its probes and metrics.
    pub address: String,
}

impl Host {
    /// Starts a `tenon run` command, and returns once it serves its probes.
    pub fn start(mut command: Command) -> Self {
        let log = NamedTempFile::new().expect("a log file");
        command
            .args(["--listen=127.0.0.1:0", "--log-format=json", "--log-level=debug"])
            .stderr(log.reopen().expect("the log file"));
        let mut host = Self { process: command.spawn().expect("tenon starts"), log, address: String::new() };
        host.address = eventually("the host to start", || {
            assert!(host.process.try_wait().expect("its state").is_none(), "the host stopped");
            host.records()
                .iter()
                .find_map(|record| Some(record["address"].as_str()?.to_owned()))
                .ok_or_else(|| host.log())
        });
        host
    }

    /// All that the host has logged so far.
    pub fn log(&self) -> String {
        std::fs::read_to_string(self.log.path()).expect("the log")
    }

    /// The log's lines, parsed as JSON.
    pub fn records(&self) -> Vec<Value> {
        self.log().lines().filter_map(|line| serde_json::from_str(line).ok()).collect()
    }

    /// Sends a GET to the host, and returns the status code and the body.
    pub fn get(&self, path: &str) -> (u16, String) {
        let mut stream = TcpStream::connect(&self.address).expect("the host listens");
        let mut reply = String::new();
        write!(stream, "GET {path} HTTP/1.0\r\n\r\n")
            .and_then(|()| stream.read_to_string(&mut reply))
            .expect("a reply");
        let (head, body) = reply.split_once("\r\n\r\n").expect("an HTTP reply");
        (head[9..12].parse().expect("a status code"), body.into())
    }

    /// The sum of the samples of `name` whose labels contain each of `labels`.
    pub fn metric(&self, name: &str, labels: &[&str]) -> f64 {
        sum(&self.get("/metrics").1, name, labels)
    }

    /// How many runs the host has made, over all its plugins.
    pub fn runs(&self) -> u64 {
        self.metric("tenon_runs_total", &[]) as u64
    }

    /// Waits until there have been at least `runs` runs, and none is queued or under way.
    #[track_caller]
    pub fn wait_idle(&self, runs: u64) {
        let look = || {
            let metrics = self.get("/metrics").1;
            let busy = sum(&metrics, "tenon_queue_depth", &[]) + sum(&metrics, "tenon_runs_under_way", &[]);
            (runs.min(sum(&metrics, "tenon_runs_total", &[]) as u64), busy)
        };
        eventually_equals(look, (runs, 0.0));
    }

    /// The id of the host's process.
    pub fn pid(&self) -> u32 {
        self.process.id()
    }

    /// The host's resident memory.
    pub fn resident_bytes(&self) -> u64 {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.pid())).expect("the host's status");
        let line = status.lines().find_map(|line| line.strip_prefix("VmRSS:")).expect("VmRSS");
        line.trim_end_matches("kB").trim().parse::<u64>().expect("a number") << 10
    }

    /// Sends a signal to the host, and does not wait.
    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.process), signal).expect("the host is there");
    }

    /// Sends SIGTERM, and waits for the end.
    pub fn terminate(&mut self) -> ExitStatus {
        self.signal(Signal::TERM);
        self.wait_exit()
    }

    /// Waits until the host has exited.
    pub fn wait_exit(&mut self) -> ExitStatus {
        eventually("the host to stop", || self.process.try_wait().expect("its state").ok_or_else(String::new))
    }
}

/// Compiles the bundled modules once for all hosts. Otherwise the first few tests would each do it at the same time.
pub(crate) fn warm_cache(folder: &Path) {
    static WARM: Once = Once::new();
    WARM.call_once(|| {
        let sandbox = Sandbox::new(Compiler::InProcess, Some(folder)).expect("a sandbox");
        let modules = std::fs::read_dir(bundled_module("any").with_file_name("")).expect("the bundled modules");
        let loads = modules.flatten().map(|file| sandbox.load(Wasm::read(&file.path()).expect("a module")));
        block_on(futures::future::try_join_all(loads)).expect("the bundled modules load");
    });
}

fn sum(metrics: &str, name: &str, labels: &[&str]) -> f64 {
    let samples =
        metrics.lines().filter_map(|line| line.strip_prefix(name)).filter(|rest| rest.starts_with(['{', ' ']));
    let wanted = samples.filter(|sample| labels.iter().all(|label| sample.contains(label)));
    wanted.filter_map(|sample| sample.rsplit(' ').next()?.parse::<f64>().ok()).sum()
}

impl Drop for Host {
    fn drop(&mut self) {
        // Gently first, so that it releases its lease.
        if !std::thread::panicking() && self.process.try_wait().is_ok_and(|ended| ended.is_none()) {
            self.terminate();
        }
        let _ = self.process.kill();
        let _ = self.process.wait();
        let log = self.log();
        if std::thread::panicking() {
            let lines: Vec<_> = log.lines().collect();
            eprintln!("The end of the host's log:\n{}", lines[lines.len().saturating_sub(15)..].join("\n"));
        } else {
            assert!(log.lines().all(|line| line.starts_with('{')), "the host wrote something besides its log:\n{log}");
        }
    }
}
