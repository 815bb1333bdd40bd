//! The keys of labels and annotations, and the field manager, which identify what the host has written.

/// The prefix of the labels and annotations that belong to the host. A plugin cannot set them.
pub const HOST_PREFIX: &str = "tenon.dev/";
/// The label on a child that holds the name of the plugin that planned it.
pub const PLUGIN_LABEL: &str = "tenon.dev/plugin";
/// The label on a child that holds its parent's uid.
pub const PARENT_LABEL: &str = "tenon.dev/parent";
/// Holds the outline of the object as it was last applied: its keys, with no values. Release 0.1.0 did not write it.
pub const FIELDS_ANNOTATION: &str = "tenon.dev/fields";

/// Returns the field manager under which the host writes for this plugin.
pub fn field_manager(plugin: &str) -> String {
    format!("tenon/{plugin}")
}
