//! What the binary carries.

use std::path::Path;

use tenon_operator::modules::CONFIG_MAP_BYTES;
use tenon_sandbox::Wasm;

#[test]
fn each_bundled_module_fits_one_config_map_once_compressed() {
    let modules = Path::new(env!("CARGO_BIN_EXE_tenon")).with_file_name("../plugins");
    for name in ["auth-module", "authentik-secret", "config-watcher", "flagd-proxy", "ingress-tcp"] {
        let packed = Wasm::read(&modules.join(format!("{name}.wasm"))).unwrap().compress_quickly().unwrap();
        assert!(packed.len() <= CONFIG_MAP_BYTES, "{name} is {} bytes", packed.len());
    }
}
