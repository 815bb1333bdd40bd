//! The control plane of `tools/cluster`, for as long as a test holds it.

use std::io::{BufRead, BufReader, Write};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::Mutex;

use serde_json::Value;
use tenon_core::json::text;
use tenon_operator::Api;
use tenon_operator::kube::connect;

use crate::{block_on, repository};

/// A running etcd, API server and controller manager.
pub struct Plane {
    /// The API server's URL.
    pub server: String,
    /// etcd's URL.
    pub etcd: String,
    /// The API server's certificate.
    pub certificate: PathBuf,
    /// The administrator's.
    pub kubeconfig: PathBuf,
    /// The program.
    pub kubectl: PathBuf,
    /// The file that records each request of a service account.
    pub audit_log: PathBuf,
    /// The administrator's client.
    pub api: Api,
    /// It stops everything when its input closes, which happens even if the tests are killed.
    keeper: Mutex<Child>,
}

impl Plane {
    /// `crds` are files or folders, applied before the garbage collector starts.
    pub fn start(crds: &[PathBuf]) -> Self {
        let mut command = Command::new("python3");
        command
            .arg(repository().join("tools/cluster/control_plane.py"))
            .args(crds)
            // The API server uses more of the tests' CPU than all else, and rarer garbage collections spare it some.
            .env("GOGC", "300")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped());
        let mut keeper = command.spawn().expect("python3 is needed to start the control plane");
        let told = hear(&mut keeper);
        let path = |field: &str| PathBuf::from(text(&told[field]));
        let api = block_on(connect::connect(Some(path("kubeconfig")), None)).expect("a client");
        let (certificate, kubeconfig, kubectl, audit_log) =
            (path("certificate"), path("kubeconfig"), path("kubectl"), path("audit_log"));
        Self {
            etcd: text(&told["etcd"]).into(),
            server: text(&told["server"]).into(),
            certificate,
            kubeconfig,
            kubectl,
            audit_log,
            api,
            keeper: keeper.into(),
        }
    }

    /// Kills it, and returns once a new one is ready at the same address.
    pub fn restart_api_server(&self) {
        self.command("restart");
    }

    /// Saves a snapshot of etcd.
    pub fn save_snapshot(&self) {
        self.command("snapshot");
    }

    /// Stops the control plane, restores etcd from the last snapshot, and returns once the API server is ready again.
    pub fn restore_snapshot(&self) {
        self.command("restore");
    }

    fn command(&self, command: &str) {
        let mut keeper = self.keeper.lock().expect("no panic");
        writeln!(keeper.stdin.as_ref().expect("a pipe"), "{command}").expect("the control plane is there");
        hear(&mut keeper);
    }
}

fn hear(keeper: &mut Child) -> Value {
    let mut line = String::new();
    BufReader::new(keeper.stdout.as_mut().expect("a pipe")).read_line(&mut line).expect("a line");
    serde_json::from_str(&line).expect("the control plane did not start: see its message above")
}

impl Drop for Plane {
    fn drop(&mut self) {
        // Waiting closes its input first.
        let _ = self.keeper.get_mut().map(Child::wait);
    }
}
