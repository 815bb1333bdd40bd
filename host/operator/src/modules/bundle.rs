//! The plugins that are built into the binary. The host treats them as it does any other.

/// One plugin that is built into the binary.
pub struct Bundled {
    /// The name of its Plugin object.
    pub name: &'static str,
    /// The component, compressed.
    pub module: &'static [u8],
    /// Its Plugin object, as YAML.
    pub manifest: &'static str,
}

/// All that is built into the binary.
#[derive(Clone, Copy)]
pub struct Bundle {
    /// The plugins.
    pub plugins: &'static [Bundled],
    /// The CRDs of the kinds that they reconcile, as YAML.
    pub crds: &'static [&'static str],
}

impl Bundle {
    /// The compressed component of the plugin with this name.
    pub fn module(&self, name: &str) -> Option<&'static [u8]> {
        self.plugins.iter().find(|plugin| plugin.name == name).map(|plugin| plugin.module)
    }
}
