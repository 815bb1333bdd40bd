//! Runs the plugin's YAML test cases against a cluster in memory.

#[test]
fn cases() {
    tenon_testkit::assert_cases(env!("CARGO_MANIFEST_DIR"));
}
