//! The real binary against a real control plane. One test program, so that most tests can share one cluster.

mod auth_module;
mod authentik_secret;
mod authoring;
mod bundle;
mod chart;
mod children;
mod commands;
mod config_watcher;
mod conformance;
mod failover;
mod faults;
mod flagd_proxy;
mod holds;
mod ingress_tcp;
mod monitoring;
mod plans;
mod plugins;
mod reads;
mod registry;
mod sandbox;
mod settling;
mod soak;
mod status;
mod story;
mod swap;
mod upgrades;
