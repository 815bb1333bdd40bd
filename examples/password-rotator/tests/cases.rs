#[test]
fn cases() {
    tenon_testkit::assert_cases(env!("CARGO_MANIFEST_DIR"));
}
