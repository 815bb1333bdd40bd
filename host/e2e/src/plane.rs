//! The control plane of `deploy/local`, for as long as a test holds it.

use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use serde_json::Value;
use tenon_core::json::text;
use tenon_operator::{Api, connect};

use crate::{block_on, repository};

pub struct Plane {
    pub server: String,
    pub etcd: String,
    pub certificate: PathBuf,
    /// The administrator's.
    pub kubeconfig: PathBuf,
    pub kubectl: PathBuf,
    pub audit_log: PathBuf,
    pub api: Api,
    /// It stops everything when its input closes, which happens even if the tests are killed.
    keeper: Child,
}

impl Plane {
    /// `crds` are files or folders, applied before the garbage collector starts.
    pub fn start(crds: &[PathBuf]) -> Self {
        let mut command = Command::new("python3");
        command
            .arg(repository().join("deploy/local/control_plane.py"))
            .args(crds)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped());
        let mut keeper = command.spawn().expect("python3 is needed to start the control plane");
        let mut line = String::new();
        BufReader::new(keeper.stdout.take().expect("a pipe")).read_line(&mut line).expect("a line");
        let told: Value = serde_json::from_str(&line).expect("the control plane did not start: see its message above");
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
            keeper,
        }
    }
}

impl Drop for Plane {
    fn drop(&mut self) {
        // Waiting closes its input first.
        let _ = self.keeper.wait();
    }
}
