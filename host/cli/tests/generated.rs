//! Committed files that are generated must be fresh.

use std::process::Command;

fn assert_fresh(arguments: &[&str], file: &str) {
    let generated = Command::new(env!("CARGO_BIN_EXE_tenon")).args(arguments).output().unwrap().stdout;
    let committed = std::fs::read(format!("{}/../../{file}", env!("CARGO_MANIFEST_DIR"))).unwrap();
    assert!(generated == committed, "{file} is stale: run `make generate`");
}

#[test]
fn the_committed_crd_is_that_of_the_rust_types() {
    assert_fresh(&["crd"], "crds/tenon.dev_plugins.yaml");
}

#[test]
fn the_command_reference_is_that_of_the_binary() {
    assert_fresh(&["reference"], "docs/commands.md");
}

#[test]
fn bash_completes_a_command() {
    let script = r#"source <("$0" completions bash); COMP_WORDS=(tenon roll); COMP_CWORD=1; _tenon tenon roll tenon; echo "${COMPREPLY[@]}""#;
    let output = Command::new("bash").args(["-c", script, env!("CARGO_BIN_EXE_tenon")]).output().unwrap();
    assert_eq!(String::from_utf8_lossy(&output.stdout), "rollback\n");
}
