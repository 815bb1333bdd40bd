//! The label keys and the field manager that identify what the host has written.

/// The prefix of the labels and annotations that belong to the host. A plugin cannot set them.
pub const HOST_PREFIX: &str = "tenon.dev/";
/// The label on a child that holds the name of the plugin that planned it.
pub const PLUGIN_LABEL: &str = "tenon.dev/plugin";
/// The label on a child that holds its parent's uid.
pub const PARENT_LABEL: &str = "tenon.dev/parent";

/// Returns the field manager under which the host writes for this plugin.
pub fn field_manager(plugin: &str) -> String {
    format!("tenon/{plugin}")
}
