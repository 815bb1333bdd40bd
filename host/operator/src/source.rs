//! Where a plugin's module comes from.

use base64::prelude::{BASE64_STANDARD, Engine};
use tenon_core::json::{self, text};
use tenon_core::{Object, Target};
use tenon_sandbox::{InvalidModule, Wasm};

use crate::api;

pub const MODULE_KEY: &str = "plugin.wasm";

pub fn config_map_of(host_namespace: &str, plugin: &str) -> Target {
    api::config_maps().target(host_namespace, &format!("plugin-{plugin}"))
}

/// The key `plugin.wasm`, or the only key that there is.
pub fn unpack_config_map(config_map: &Object) -> Result<Wasm, InvalidModule> {
    let (binary, plain) = (config_map.field("binaryData"), config_map.field("data"));
    let keys: Vec<_> = json::fields(&binary).chain(json::fields(&plain)).map(|(key, _)| key.as_str()).collect();
    let key = match keys[..] {
        [sole] => sole,
        _ if keys.contains(&MODULE_KEY) => MODULE_KEY,
        _ => {
            return Err(InvalidModule::new(format!(
                "it has no key {MODULE_KEY}, only {keys:?}: create it with --from-file={MODULE_KEY}=FILE"
            )));
        }
    };
    match binary.get(key) {
        Some(encoded) => Wasm::unpack(&BASE64_STANDARD.decode(text(encoded)).unwrap_or_default()),
        None => Wasm::unpack(text(&plain[key]).as_bytes()),
    }
}
