//! Starts the control plane of `make demo`, from a copy of its scripts that is built into this binary.

use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use tempfile::TempDir;
use tenon_core::json::text;
use tenon_operator::Api;
use tenon_operator::kube::connect::connect;

const SCRIPTS: [(&str, &str); 3] = [
    ("control_plane.py", include_str!("../../../../tools/cluster/control_plane.py")),
    ("processes.py", include_str!("../../../../tools/cluster/processes.py")),
    ("tools.py", include_str!("../../../../tools/cluster/tools.py")),
];

/// A running etcd, API server and controller manager, on loopback.
pub struct Plane {
    /// The administrator's client.
    pub api: Api,
    kubectl: PathBuf,
    kubeconfig: PathBuf,
    _keeper: Keeper,
}

/// The script that runs the programs. It stops them when its input closes, which happens even if this process is killed.
struct Keeper(Child);

impl Drop for Keeper {
    fn drop(&mut self) {
        // Waiting closes its input first.
        let _ = self.0.wait();
    }
}

impl Plane {
    /// Fetches the programs if they are not in the user's cache yet, and starts them with these CRDs installed.
    pub async fn start(crds: impl Iterator<Item = &Value>) -> Result<Self> {
        let folder = TempDir::with_prefix("tenon-")?;
        SCRIPTS.iter().try_for_each(|(name, script)| std::fs::write(folder.path().join(name), script))?;
        // A CRD that was saved from a cluster has metadata which another one would refuse.
        let essence = |crd: &Value| {
            let metadata = json!({"name": crd["metadata"]["name"], "annotations": crd["metadata"]["annotations"]});
            json!({"apiVersion": crd["apiVersion"], "kind": crd["kind"], "metadata": metadata, "spec": crd["spec"]})
        };
        let (crds, file): (Vec<_>, _) = (crds.map(essence).collect(), folder.path().join("crds.json"));
        std::fs::write(&file, json!({"apiVersion": "v1", "kind": "List", "items": crds}).to_string())?;

        let mut python = Command::new("python3");
        python.arg(folder.path().join(SCRIPTS[0].0)).args((!crds.is_empty()).then_some(file));
        let spawned = python.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn();
        let mut keeper = Keeper(spawned.context("--real needs python3 to start a control plane: install Python 3")?);
        let mut line = String::new();
        BufReader::new(keeper.0.stdout.as_mut().context("the script has no output")?).read_line(&mut line)?;
        let told: Value = serde_json::from_str(&line).ok().context("the control plane did not start: see above")?;
        let [kubectl, kubeconfig] = ["kubectl", "kubeconfig"].map(|field| PathBuf::from(text(&told[field])));
        Ok(Self { api: connect(Some(kubeconfig.clone()), None).await?, kubectl, kubeconfig, _keeper: keeper })
    }

    /// Removes a namespace that is being deleted. Its controller would take seconds over that.
    pub fn finalize_namespace(&self, name: &str) -> Result<()> {
        let file = self.kubeconfig.with_file_name("namespace.json");
        std::fs::write(
            &file,
            json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}}).to_string(),
        )?;
        let path = format!("/api/v1/namespaces/{name}/finalize");
        self.kubectl(&["replace", "--validate=false", "--raw", &path, "--filename", &file.to_string_lossy()])
    }

    /// Removes a pod that is bound to a node. No kubelet is here to confirm that it has stopped.
    pub fn force_out_pod(&self, namespace: &str, name: &str) -> Result<()> {
        self.kubectl(&["delete", "--raw", &format!("/api/v1/namespaces/{namespace}/pods/{name}?gracePeriodSeconds=0")])
    }

    fn kubectl(&self, arguments: &[&str]) -> Result<()> {
        let ran = Command::new(&self.kubectl).arg("--kubeconfig").arg(&self.kubeconfig).args(arguments).output()?;
        ensure!(ran.status.success(), "{}", String::from_utf8_lossy(&ran.stderr).trim());
        Ok(())
    }
}
