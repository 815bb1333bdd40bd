//! The real binary against a real control plane. One test program, so that most tests can share one cluster.

mod authentik_secret;

mod children;
mod commands;
mod faults;
mod plans;
mod plugins;
mod reads;
mod sandbox;
mod settling;
mod status;
mod swap;
mod ingress_tcp;
