//! Turns one context of a kubeconfig into a client's settings.
//!
//! kube has this step too, but it cannot be taken without kube's rules for proxies, which are not kubectl's. They fail
//! on a `NO_PROXY` that ends in a comma, for example, and let `NO_PROXY` override `proxy-url`.

use kube::Config;
use kube::config::{ExecAuthCluster, Kubeconfig, KubeconfigError};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::{self, PemObject};

use super::proxy::{self, InvalidProxy};

/// Why a context cannot be used.
#[derive(Debug, thiserror::Error)]
pub enum Unusable {
    #[error("it has no current-context: pass --context NAME, or run kubectl config use-context NAME")]
    NoCurrentContext,
    #[error("it has no context {0:?}. Check --kubeconfig, --context and KUBECONFIG")]
    NoContext(String),
    #[error("it has no cluster {0:?} whose server is a URL. Check --kubeconfig, --context and KUBECONFIG")]
    NoServer(String),
    #[error("{0}. Check the cluster's certificate-authority")]
    UnreadableAuthority(#[from] KubeconfigError),
    #[error("the cluster's certificate-authority is not PEM ({0}): get the kubeconfig again")]
    MalformedAuthority(#[from] pem::Error),
    #[error(transparent)]
    Proxy(#[from] InvalidProxy),
}

/// Gives the settings of the context with this name, or else of the current one.
pub fn resolve(file: &Kubeconfig, name: Option<&str>) -> Result<Config, Unusable> {
    let name = name.or(file.current_context.as_deref()).filter(|name| !name.is_empty());
    let name = name.ok_or(Unusable::NoCurrentContext)?;
    let context = file.contexts.iter().find(|entry| entry.name == name).and_then(|entry| entry.context.as_ref());
    let context = context.ok_or_else(|| Unusable::NoContext(name.into()))?;
    let no_server = || Unusable::NoServer(context.cluster.clone());
    let cluster = file.clusters.iter().find(|entry| entry.name == context.cluster);
    let cluster = cluster.and_then(|entry| entry.cluster.as_ref()).ok_or_else(no_server)?;
    let user = file.auth_infos.iter().find(|entry| Some(&entry.name) == context.user.as_ref());

    let mut config = Config::new(cluster.server.as_ref().and_then(|url| url.parse().ok()).ok_or_else(no_server)?);
    config.default_namespace = context.namespace.clone().unwrap_or(config.default_namespace);
    config.accept_invalid_certs = cluster.insecure_skip_tls_verify.unwrap_or_default();
    config.tls_server_name = cluster.tls_server_name.clone();
    config.proxy_url =
        proxy::choose(&config.cluster_url, cluster.proxy_url.as_deref(), |name| std::env::var(name).ok())?;
    config.auth_info = user.and_then(|entry| entry.auth_info.clone()).unwrap_or_default();
    // This conversion reads the certificate authority, whether it is inline or in a file.
    let loaded = ExecAuthCluster::try_from(cluster)?;
    if let Some(authority) = &loaded.certificate_authority_data {
        let certificates = CertificateDer::pem_slice_iter(authority).map(|read| read.map(|der| der.to_vec()));
        config.root_cert = Some(certificates.collect::<Result<_, _>>()?);
    }
    if let Some(exec) = config.auth_info.exec.as_mut().filter(|exec| exec.provide_cluster_info) {
        exec.cluster = Some(loaded);
    }
    Ok(config)
}
