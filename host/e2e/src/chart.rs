//! The Helm chart, with the real `helm`.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use tenon_core::json::items;

use crate::{Ran, Value, World, eventually, repository, tools};

/// The chart's folder in the checkout.
pub fn chart() -> PathBuf {
    repository().join("deploy/chart")
}

/// A `helm` command that reaches no cluster, unless it is given `--kubeconfig`.
pub fn helm() -> Command {
    static PROGRAM: LazyLock<PathBuf> = LazyLock::new(|| tools("helm").join("helm"));
    let mut command = Command::new(&*PROGRAM);
    command.env("KUBECONFIG", "/dev/null");
    command
}

impl World {
    /// A `helm` command for this world's cluster and host namespace, as the administrator.
    pub fn helm(&self) -> Command {
        let mut command = helm();
        command.env("KUBECACHEDIR", self.folder.path().join("cache"));
        command.arg("--kubeconfig").arg(&self.plane.kubeconfig).args(["-n", &self.host_namespace]);
        command
    }

    /// Installs the chart. From then on the world's hosts run as its service account, with no other rights.
    #[track_caller]
    pub fn install_chart(&self, flags: &[&str]) {
        self.install_chart_from(&chart(), flags);
    }

    /// Like [`Self::install_chart`], with the chart in another folder.
    #[track_caller]
    pub fn install_chart_from(&self, chart: &Path, flags: &[&str]) {
        Ran::of(self.helm().args(["install", "tenon", "--create-namespace"]).arg(chart).args(flags)).ok();
        self.use_chart_account();
    }

    /// Makes the world's hosts run as the chart's service account, and waits until its role is fully aggregated.
    pub fn use_chart_account(&self) {
        self.file("kubeconfig", self.kubeconfig_of(&self.host_namespace, "tenon"));
        let rules = |role: &Value| items(&role["rules"]).iter().map(Value::to_string).collect::<BTreeSet<_>>();
        eventually("the host's role to aggregate the others", || {
            let (whole, roles) = (rules(&self.get("ClusterRole/tenon")), self.list("ClusterRole", ""));
            let parts = roles.iter().filter(|role| role["metadata"]["labels"]["tenon.dev/aggregate-to-host"] == "true");
            let differing = &whole ^ &parts.flat_map(rules).collect();
            if differing.is_empty() { Ok(()) } else { Err(format!("they differ in {differing:?}")) }
        });
    }
}
