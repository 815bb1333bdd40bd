//! The real binary against a real control plane. One test program, so that most tests can share one cluster.

mod authentik_secret;
