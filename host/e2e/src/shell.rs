//! A plugin author's terminal, outside the checkout.

use std::path::Path;
use std::process::Command;

use crate::{World, repository, tenon_binary, tools};

/// Bash in `folder`, with `tenon` on its path. It stops at the first command that fails.
pub fn shell(folder: &Path, script: &str) -> Command {
    let binary = tenon_binary();
    let programs = binary.parent().expect("a folder");
    let mut bash = Command::new("bash");
    bash.args(["-euo", "pipefail", "-c", script]).current_dir(folder);
    bash.env("PATH", format!("{}:{}", programs.display(), std::env::var("PATH").expect("a PATH")));
    bash.env("XDG_CACHE_HOME", folder.join(".cache")).env("KUBECONFIG", folder.join("no-cluster"));
    // Components land in the plugin's own target/, and dependencies that the checkout has built are not built again.
    bash.env_remove("CARGO_TARGET_DIR").env("CARGO_BUILD_BUILD_DIR", programs.parent().expect("the target folder"));
    bash
}

/// Adds Go and Node to a shell, and `$SUITE`, which is the conformance suite's folder.
pub fn with_toolchains(mut bash: Command) -> Command {
    let path = bash.get_envs().find_map(|(name, value)| value.filter(|_| name == "PATH")).expect("a PATH");
    let path = format!("{}:{}:{}", tools("go").display(), tools("nodejs").display(), path.display());
    bash.env("PATH", path).env("SUITE", repository().join("sdks/conformance"));
    // Nothing may be downloaded for Go, and its standard library is compiled only once.
    bash.env("GOPROXY", "off").env("GOCACHE", tenon_binary().with_file_name("go-cache"));
    bash
}

impl World {
    /// A [`shell`] in the world's folder, whose `tenon` and `kubectl` are the administrator's.
    pub fn shell(&self, script: &str) -> Command {
        let (folder, kubectl) = (self.folder.path(), &self.plane.kubectl);
        let mut bash = shell(folder, &format!("PATH=$PATH_OF_KUBECTL:$PATH\n{script}"));
        bash.env("PATH_OF_KUBECTL", kubectl.parent().expect("a folder"));
        bash.env("KUBECONFIG", &self.plane.kubeconfig).env("KUBECACHEDIR", folder.join("cache"));
        bash
    }
}
