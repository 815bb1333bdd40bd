//! `examples/metacontroller`, against the hook beside it.

use std::process::Command;

use tenon_e2e::{Daemon, eventually_equals, free_port, json, repository};

use super::install_example;

#[test]
fn a_hook_gets_the_children_that_it_made_and_is_asked_to_finalize() {
    let port = free_port();
    let world = install_example("metacontroller", json!({"url": format!("http://127.0.0.1:{port}")}));
    let mut command = Command::new("python3");
    command.arg(repository().join("examples/metacontroller/hook.py")).args(["127.0.0.1", &port.to_string()]);
    let log = world.file("hook.log", "");
    let hook = Daemon::start(command.env("PATH", std::env::var("PATH").unwrap()), log.clone());
    let host = world.start_host();
    let pages = || world.config_maps().into_iter().filter(|name| name.starts_with("blog-")).collect::<Vec<_>>();

    world.apply_file("examples/metacontroller/examples");
    let site = world
        .wait("Site/blog", json!({"status": {"pages": 2, "conditions": [{"type": "Published", "status": "True"}]}}));
    let labels = json!({"controller-uid": site["metadata"]["uid"]});
    world.wait("ConfigMap/blog-home", json!({"data": {"text": "Welcome"}, "metadata": {"labels": labels}}));
    world.patch("Site/blog", json!({"spec": {"pages": {"home": "Hello", "about": null}}}));
    world.wait("ConfigMap/blog-home", json!({"data": {"text": "Hello"}}));
    world.wait("Site/blog", json!({"status": {"pages": 1}}));
    assert_eq!(pages(), ["blog-home"]);
    world.wait("Plugin/metacontroller", json!({"status": {"objects": {"ready": 1}}}));
    let _host = world.assert_restart_writes_nothing(host, 1);

    drop(hook);
    world.delete("Site/blog");
    world.wait_reason("Site/blog", "ReadFailed");
    assert_eq!(pages(), ["blog-home"]);
    let _hook = Daemon::start(&command, log.clone());
    world.wait_absent("Site/blog");
    eventually_equals(pages, [""; 0]);
    assert!(std::fs::read_to_string(log).unwrap().matches("POST /finalize").count() >= 2);
}
