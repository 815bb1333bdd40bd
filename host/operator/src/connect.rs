//! Finds the cluster as kubectl does.

use std::path::PathBuf;

use kube::Config;
use kube::config::{KubeConfigOptions, Kubeconfig};

use crate::Api;

const POD_NAMESPACE: &str = "/var/run/secrets/kubernetes.io/serviceaccount/namespace";

#[derive(Debug, thiserror::Error)]
pub enum ConnectError {
    #[error("no cluster is configured: pass --kubeconfig FILE or set KUBECONFIG. `make demo` starts a local one")]
    NoKubeconfig,
    #[error("cannot use the kubeconfig: {0}. Check --kubeconfig, --context and KUBECONFIG")]
    Kubeconfig(#[from] kube::config::KubeconfigError),
    #[error("cannot use the pod's service account: {0}. Mount its token, or pass --kubeconfig")]
    InCluster(#[from] kube::config::InClusterError),
    #[error("cannot set up a client: {0}. Check the kubeconfig's certificates and credentials")]
    Client(#[from] kube::Error),
}

pub fn default_host_namespace() -> String {
    std::fs::read_to_string(POD_NAMESPACE).map_or_else(|_| "tenon-system".into(), |namespace| namespace.trim().into())
}

pub async fn connect(kubeconfig: Option<PathBuf>, context: Option<String>) -> Result<Api, ConnectError> {
    let in_home = std::env::home_dir().map(|home| home.join(".kube/config")).filter(|file| file.exists());
    let file = match kubeconfig {
        Some(file) => Some(Kubeconfig::read_from(file)?),
        None => Kubeconfig::from_env()?.map(Ok).or_else(|| in_home.map(Kubeconfig::read_from)).transpose()?,
    };
    let mut config = match file {
        Some(file) => {
            Config::from_custom_kubeconfig(file, &KubeConfigOptions { context, ..Default::default() }).await?
        }
        None if context.is_none() && std::env::var_os("KUBERNETES_SERVICE_HOST").is_some() => Config::incluster()?,
        None => return Err(ConnectError::NoKubeconfig),
    };
    // Its retries can hold one request for minutes. Runs have a back-off of their own.
    config.default_retry = false;
    Ok(Api::new(config)?)
}
