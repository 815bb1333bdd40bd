//! The commands of docs/tutorial.md, as the page has them.

use std::os::unix::fs::PermissionsExt;

use tenon_e2e::{Ran, World, json, repository, tenon_binary, tools};

use crate::registry::Registry;

const END_OF_BLOCK: &str = "<end of block>\n";

/// Each `sh` block, and the `text` block after it that shows what it prints.
fn steps(page: &str) -> Vec<(&str, &str)> {
    let mut steps: Vec<(&str, &str)> = Vec::new();
    for block in page.split("```").skip(1).step_by(2) {
        match block.split_once('\n').unwrap() {
            ("sh", commands) => steps.push((commands, "")),
            ("text", shown) => steps.last_mut().unwrap().1 = shown,
            (language, _) => panic!("a block of {language:?} would go unchecked: make it sh or text"),
        }
    }
    steps
}

/// Whether all that is shown was printed, in order. `...` stands for anything, and so does the end of a line.
fn is_printed(shown: &str, printed: &str) -> bool {
    let mut pieces = shown.lines().flat_map(|line| line.split("..."));
    pieces.try_fold(printed, |rest, piece| Some(rest.split_once(piece.trim())?.1)).is_some()
}

#[test]
fn the_page_goes_from_nothing_to_a_running_plugin_and_to_a_signed_package_in_a_second_cluster() {
    // As `make demo` leaves it.
    let world = World::alone(&[]);
    world.tenon(&["install"]).ok();
    let host = world.start_host();
    let second = World::alone(&[]);
    second.tenon(&["install", "--plugins=none"]).ok();
    let registry = Registry::start_open(&second);
    let plain = format!("--plain-http={}", registry.address);
    let _second_host = second.start_host_with(&[&plain]);
    // This registry has no TLS.
    let wrapper = second.file("tenon", format!("#!/bin/sh\nexec '{}' {plain} \"$@\"\n", tenon_binary().display()));
    std::fs::set_permissions(&wrapper, std::fs::Permissions::from_mode(0o755)).unwrap();

    let page = std::fs::read_to_string(repository().join("docs/tutorial.md")).unwrap();
    let steps = steps(&page);
    let script: String = steps.iter().map(|(commands, _)| format!("{commands}printf '{END_OF_BLOCK}'\n")).collect();
    let mut shell = world
        .shell(&format!("exec 2>&1\nPATH=$TOOLS:$PATH\ntrap 'kill $(jobs -p) 2>/dev/null || true' EXIT\n{script}"));
    shell.env("TOOLS", format!("{}:{}", second.folder.path().display(), tools("cosign-3").display()));
    shell.env("REGISTRY", &registry.address).env("SECOND", &second.plane.kubeconfig).env("COSIGN_PASSWORD", "");
    let output = Ran::of(&mut shell).ok();
    assert_eq!(output.matches(END_OF_BLOCK).count(), steps.len());
    for ((commands, shown), printed) in steps.iter().zip(output.split(END_OF_BLOCK)) {
        assert!(is_printed(shown, printed), "for\n{commands}\nthe page shows\n{shown}\nbut it prints\n{printed}");
    }

    assert!(world.get("Plugin/greeter")["status"]["history"].as_array().unwrap().len() >= 3);
    second.wait(
        "Plugin/greeter",
        json!({"spec": {"verify": {"keysSecret": "keys"}}, "status": {"active": {"source": "Image"}}}),
    );
    assert!(host.log().contains("Swapped"), "{}", host.log());
}
