//! Runs a host of another release than the one under test.

use std::path::Path;
use std::process::Command;

use crate::{Host, World};

impl World {
    /// Starts `binary` with the account, the flags and the compile cache that today's host gets.
    pub fn start_host_from(&self, binary: &Path) -> Host {
        let today = self.tenon_as(&self.host_kubeconfig());
        let mut command = Command::new(binary);
        command.args(today.get_args()).arg("run");
        command.envs(today.get_envs().filter_map(|(name, value)| Some((name, value?))));
        Host::start(command)
    }
}
