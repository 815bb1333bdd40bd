//! The flags that say which cluster to use.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use tenon_core::k8s::target::is_dns_label;
use tenon_operator::Api;
use tenon_operator::kube::connect;
use tenon_operator::modules::Sources;

use crate::bundle::BUNDLE;

/// The global flags, which every command accepts.
#[derive(Args)]
#[command(next_help_heading = "Cluster")]
pub struct Connection {
    /// The kubeconfig [default: $KUBECONFIG, ~/.kube/config, or the pod's service account]
    #[arg(long, global = true, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// The kubeconfig's context to use
    #[arg(long, global = true, value_name = "NAME")]
    context: Option<String>,
    /// The object's namespace
    #[arg(short, long, global = true, value_name = "NAME", value_parser = dns_label)]
    pub namespace: Option<String>,
    /// Where the modules' ConfigMaps are [default: the pod's namespace, or tenon-system]
    #[arg(long, global = true, value_name = "NAME", value_parser = dns_label)]
    host_namespace: Option<String>,
    /// An OCI registry to reach with no TLS. Repeat it for more
    #[arg(long, global = true, value_name = "HOST:PORT", value_delimiter = ',')]
    pub plain_http: Vec<String>,
}

impl Connection {
    /// Connects to the API server.
    pub async fn open(&self) -> Result<Api> {
        Ok(connect::connect(self.kubeconfig.clone(), self.context.clone()).await?)
    }

    /// Connects, and returns the places from which a Plugin's modules can be read.
    pub async fn sources(&self) -> Result<Sources> {
        Ok(Sources {
            api: self.open().await?,
            host_namespace: self.host_namespace(),
            bundle: BUNDLE,
            plain_http: self.plain_http.clone(),
        })
    }

    /// The namespace in which the host runs and keeps the modules' ConfigMaps.
    pub fn host_namespace(&self) -> String {
        self.host_namespace.clone().unwrap_or_else(connect::default_host_namespace)
    }
}

/// Parses an argument that must be a DNS label, such as the name of a Plugin or a namespace.
pub fn dns_label(text: &str) -> Result<String, &'static str> {
    if is_dns_label(text) { Ok(text.into()) } else { Err("use up to 63 of a-z, 0-9 and '-'") }
}
