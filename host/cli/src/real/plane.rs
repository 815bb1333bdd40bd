//! Starts the control plane of `make demo`, from a copy of its scripts that is built into this binary.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Write};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use tempfile::TempDir;
use tenon_core::json::{self, text};
use tenon_core::k8s::write::Verb;
use tenon_operator::Api;
use tenon_operator::host::install::{ESTABLISHED_WITHIN, established};
use tenon_operator::kube::connect::connect;
use tenon_operator::kube::resources;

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
    keeper: Keeper,
}

/// Completes a CRD as the cluster in memory reads it. `tenon record` leaves out `served` and `storage`, and one that was
/// saved from a cluster has metadata which another would refuse.
fn installable(crd: &Value) -> Value {
    let mut spec = crd["spec"].clone();
    let has_storage = json::items(&spec["versions"]).iter().any(|version| version["storage"] == true);
    let versions = spec.get_mut("versions").and_then(Value::as_array_mut).into_iter().flatten();
    for (index, version) in versions.enumerate() {
        *version = json::merged(&json!({"served": true, "storage": index == 0 && !has_storage}), version);
    }
    let approval = json!({"api-approved.kubernetes.io": "unapproved, in a cluster for tests"});
    let metadata = json!({"name": crd["metadata"]["name"], "annotations": approval});
    json!({"apiVersion": crd["apiVersion"], "kind": crd["kind"], "metadata": metadata, "spec": spec})
}

/// The script that runs the programs. It stops them when its input closes, which happens even if this process is killed.
struct Keeper(Child);

impl Keeper {
    fn tell(&mut self, command: &str) -> Result<()> {
        writeln!(self.0.stdin.as_mut().context("the script has no input")?, "{command}")?;
        self.hear().map(drop)
    }

    /// Waits for the line in which the script says how to reach the cluster.
    fn hear(&mut self) -> Result<Value> {
        let mut line = String::new();
        BufReader::new(self.0.stdout.as_mut().context("the script has no output")?).read_line(&mut line)?;
        serde_json::from_str(&line).ok().context("the control plane did not start: see the message above")
    }
}

impl Drop for Keeper {
    fn drop(&mut self) {
        // Waiting closes its input first.
        let _ = self.0.wait();
    }
}

impl Plane {
    /// Fetches the programs if they are not in the user's cache yet, and starts them.
    pub async fn start() -> Result<Self> {
        let folder = TempDir::with_prefix("tenon-")?;
        SCRIPTS.iter().try_for_each(|(name, script)| std::fs::write(folder.path().join(name), script))?;
        let mut python = Command::new("python3");
        let spawned = python.arg(folder.path().join(SCRIPTS[0].0)).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn();
        let mut keeper = Keeper(spawned.context("--real needs python3 to start a control plane: install Python 3")?);
        let told = keeper.hear()?;
        let [kubectl, kubeconfig] = ["kubectl", "kubeconfig"].map(|field| PathBuf::from(text(&told[field])));
        Ok(Self { api: connect(Some(kubeconfig.clone()), None).await?, kubectl, kubeconfig, keeper })
    }

    /// Installs CRDs. Returns the server's objection to each one that it refuses, by name.
    pub async fn install(&mut self, crds: &BTreeMap<String, Value>) -> Result<BTreeMap<String, String>> {
        let mut refusals = BTreeMap::new();
        for (name, crd) in crds {
            let created = Verb::Create(installable(crd));
            if let Err(error) = self.api.send(&resources::crds().target("", name), created).await {
                refusals.insert(name.clone(), error.to_string());
            }
        }
        for name in crds.keys().filter(|name| !refusals.contains_key(*name)).collect::<Vec<_>>() {
            let target = resources::crds().target("", name);
            let waited = tokio::time::timeout(ESTABLISHED_WITHIN, established(&self.api, &target)).await;
            if waited.ok().transpose()?.is_none() {
                refusals
                    .insert(name.clone(), "it is not established, most likely because another has its names".into());
            }
        }
        // The garbage collector would otherwise need half a minute to notice the new kinds.
        self.keeper.tell("restart-controllers")?;
        Ok(refusals)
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
        let mut kubectl = Command::new(&self.kubectl);
        kubectl.arg("--kubeconfig").arg(&self.kubeconfig).env("KUBECACHEDIR", self.kubeconfig.with_file_name("cache"));
        let ran = kubectl.args(arguments).output()?;
        ensure!(ran.status.success(), "{}", String::from_utf8_lossy(&ran.stderr).trim());
        Ok(())
    }
}
