//! The flag by which a command outside the cluster reaches a Plugin's endpoints.

use std::sync::Arc;

use anyhow::{Result, ensure};
use clap::Args;
use tenon_core::Plugin;
use tenon_core::http::parse_base;
use tenon_operator::modules::Sources;
use tenon_operator::outside::Endpoints;

/// The addresses to use in place of those in the Plugin.
#[derive(Args)]
pub struct EndpointArgs {
    /// Where one of the Plugin's endpoints is reached from here, such as a forwarded port. Repeat it for more
    #[arg(long = "endpoint", value_name = "NAME=URL")]
    overrides: Vec<String>,
}

impl EndpointArgs {
    /// The endpoints of these versions of one Plugin. Their Secrets are read with the caller's own credentials.
    pub fn open(&self, sources: &Sources, plugins: &[&Plugin]) -> Result<Arc<Endpoints>> {
        let mut known: Vec<_> =
            plugins.iter().flat_map(|plugin| &plugin.spec.endpoints).map(|it| it.name.as_str()).collect();
        known.sort_unstable();
        known.dedup();
        // The argument is parsed here and not by clap, whose error would quote a password in the URL.
        let parse = |stated: &String| {
            let (name, url) = stated.split_once('=').unwrap_or_default();
            ensure!(known.contains(&name), "--endpoint takes NAME=URL, where NAME is one of [{}]", known.join(", "));
            let url = parse_base(url).map_err(|cause| anyhow::anyhow!("--endpoint {name}: the URL {cause}"))?;
            Ok((name.to_owned(), url))
        };
        let overrides = self.overrides.iter().map(parse).collect::<Result<_>>()?;
        Ok(Endpoints::new(sources.api.clone(), &sources.host_namespace, Arc::default()).reached_at(overrides).into())
    }
}
