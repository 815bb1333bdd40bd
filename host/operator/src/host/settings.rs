//! What `tenon run` is told by its flags.

use std::net::SocketAddr;
use std::time::Duration;

use crate::modules::bundle::Bundle;

/// How one host is set up.
pub struct Settings {
    /// The host's own namespace, with its Lease, the modules' ConfigMaps and the stored revisions.
    pub namespace: String,
    /// `None` serves the Plugins with no shard label.
    pub shard: Option<String>,
    /// This process, as Events name it.
    pub identity: String,
    /// The address of the probes and metrics.
    pub listen: SocketAddr,
    /// How long a watch lasts before it is renewed.
    pub watch_timeout: Duration,
    /// How long a standby waits for the leader to renew the Lease.
    pub lease_duration: Duration,
    /// The plugins that are built into the binary.
    pub bundle: Bundle,
    /// The registries that have no TLS.
    pub plain_http: Vec<String>,
}
