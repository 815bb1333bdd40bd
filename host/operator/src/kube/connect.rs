//! Finds the cluster as kubectl does.

use std::path::PathBuf;

use kube::Config;
use kube::config::{Kubeconfig, KubeconfigError};

use super::api::Api;
use super::kubeconfig::{self, Unusable};
use super::transport::Transport;

const POD_NAMESPACE: &str = "/var/run/secrets/kubernetes.io/serviceaccount/namespace";

/// Why there is no client.
#[derive(Debug, thiserror::Error)]
pub enum ConnectError {
    /// There is no kubeconfig, and this is not a pod.
    #[error("no cluster is configured: pass --kubeconfig FILE or set KUBECONFIG. `make demo` starts a local one")]
    NoKubeconfig,
    /// None of the files in `KUBECONFIG` exists, and this is not a pod.
    #[error(
        "no cluster is configured: KUBECONFIG names only {0:?}, and no such file exists. Correct it, or pass --kubeconfig FILE"
    )]
    MissingFiles(Vec<PathBuf>),
    /// The kubeconfig's context cannot be used.
    #[error("cannot use the kubeconfig: {0}")]
    Context(#[from] Unusable),
    /// The kubeconfig cannot be read.
    #[error("cannot use the kubeconfig: {0}. Check --kubeconfig, --context and KUBECONFIG")]
    Kubeconfig(#[from] KubeconfigError),
    /// The pod's service account cannot be read.
    #[error("cannot use the pod's service account: {0}. Mount its token, or pass --kubeconfig")]
    InCluster(#[from] kube::config::InClusterError),
    /// The certificates or credentials are unusable.
    #[error("cannot set up a client: {0}. Check the kubeconfig's certificates and credentials")]
    Client(#[from] Box<kube::Error>),
}

/// The pod's own namespace, or `tenon-system` outside a cluster.
pub fn default_host_namespace() -> String {
    std::fs::read_to_string(POD_NAMESPACE).map_or_else(|_| "tenon-system".into(), |namespace| namespace.trim().into())
}

/// Uses the file that is named, else `KUBECONFIG`, else `~/.kube/config`, else the pod's service account.
pub async fn connect(kubeconfig: Option<PathBuf>, context: Option<String>) -> Result<Api, ConnectError> {
    let variable = std::env::var_os("KUBECONFIG").unwrap_or_default();
    let listed: Vec<_> = std::env::split_paths(&variable).filter(|file| !file.as_os_str().is_empty()).collect();
    let file = match kubeconfig {
        Some(file) => Some(Kubeconfig::read_from(file)?),
        None if listed.is_empty() => {
            merge_existing(std::env::home_dir().map(|home| home.join(".kube/config")).as_slice())?
        }
        None => merge_existing(&listed)?,
    };
    let mut config = match file {
        Some(file) => kubeconfig::resolve(&file, context.as_deref())?,
        None if context.is_none() && std::env::var_os("KUBERNETES_SERVICE_HOST").is_some() => Config::incluster()?,
        None if listed.is_empty() => return Err(ConnectError::NoKubeconfig),
        None => return Err(ConnectError::MissingFiles(listed)),
    };
    // Its retries can hold one request for minutes. Runs have a back-off of their own.
    config.default_retry = false;
    Ok(Api::new(Transport::new(&config)?, config))
}

/// Merges those of the files that exist. Where two set the same thing, the earlier one wins.
fn merge_existing(files: &[PathBuf]) -> Result<Option<Kubeconfig>, KubeconfigError> {
    let mut merged: Option<Kubeconfig> = None;
    for file in files.iter().filter(|file| file.exists()) {
        merged = Some(merged.unwrap_or_default().merge(Kubeconfig::read_from(file)?)?);
    }
    Ok(merged)
}
