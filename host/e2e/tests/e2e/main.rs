//! The real binary against a real control plane. One test program, so that most tests can share one cluster.

mod authentik_secret;

mod children;
mod commands;
mod faults;
mod ingress_tcp;
mod plans;
mod plugins;
mod reads;
mod registry;
mod sandbox;
mod settling;
mod status;
mod swap;
mod upgrades;
mod config_watcher;
mod flagd_proxy;
