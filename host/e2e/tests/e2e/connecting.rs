//! Proxies, kubeconfigs and credentials, with `kubectl` to show what is right.

use std::ffi::OsStr;
use std::io::{BufRead, BufReader, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::mpsc::{Receiver, channel};

use base64::prelude::{BASE64_STANDARD, Engine};
use tenon_core::json::{merge, text};
use tenon_e2e::{Ran, Value, World, block_on, json, tenon_binary};
use tenon_operator::kube::connect::connect;

fn host_kubeconfig(world: &World) -> Value {
    serde_json::from_slice(&std::fs::read(world.host_kubeconfig()).unwrap()).unwrap()
}

fn token(world: &World) -> String {
    text(&host_kubeconfig(world)["users"][0]["user"]["token"]).into()
}

/// Writes the host's kubeconfig with these changes to its cluster and its user.
fn kubeconfig(world: &World, cluster: Value, user: Value) -> PathBuf {
    let mut config = host_kubeconfig(world);
    merge(&mut config["clusters"][0]["cluster"], &cluster);
    merge(&mut config["users"][0]["user"], &user);
    world.file("changed", config.to_string())
}

fn run(program: &Path, arguments: &[&str], kubeconfig: impl AsRef<OsStr>, variables: &[(&str, &str)]) -> Ran {
    let mut command = Command::new(program);
    Ran::of(command.args(arguments).env_clear().env("KUBECONFIG", kubeconfig).envs(variables.iter().copied()))
}

fn tenon(kubeconfig: impl AsRef<OsStr>, variables: &[(&str, &str)]) -> Ran {
    run(&tenon_binary(), &["install", "--plugins=none", "--dry-run"], kubeconfig, variables)
}

#[track_caller]
fn assert_both_connect(world: &World, kubeconfig: impl AsRef<OsStr>, variables: &[(&str, &str)]) {
    run(&world.plane.kubectl, &["get", "--raw=/api"], &kubeconfig, variables).ok();
    tenon(&kubeconfig, variables).says(0, &["plugins.tenon.dev"]);
}

/// Starts a proxy that leads every tunnel to the API server. Gives its address, and the head of each request.
fn start_tunnel(world: &World) -> (String, Receiver<String>) {
    let (listener, (heads, heard)) = (TcpListener::bind("127.0.0.1:0").unwrap(), channel());
    let (address, server) = (listener.local_addr().unwrap().to_string(), world.plane.server.replace("https://", ""));
    std::thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            let lines = BufReader::new(&client).lines().map_while(Result::ok);
            heads.send(lines.take_while(|line| !line.is_empty()).collect::<Vec<_>>().join("\n")).unwrap();
            client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").unwrap();
            let server = TcpStream::connect(&server).unwrap();
            for (mut from, mut to) in [(client.try_clone().unwrap(), server.try_clone().unwrap()), (server, client)] {
                std::thread::spawn(move || {
                    let _ = std::io::copy(&mut from, &mut to);
                    to.shutdown(Shutdown::Both)
                });
            }
        }
    });
    (address, heard)
}

#[test]
fn proxies_are_chosen_as_kubectl_chooses_them() {
    let world = World::shared();
    let (proxy, heard) = start_tunnel(&world);
    let closed = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().to_string();
    assert_both_connect(&world, world.host_kubeconfig(), &[("HTTPS_PROXY", &closed)]);
    assert_both_connect(&world, world.host_kubeconfig(), &[("HTTPS_PROXY", &closed), ("NO_PROXY", "127.0.0.1,")]);

    // Only the proxy knows this name.
    let far =
        kubeconfig(&world, json!({"server": "https://api.example.test", "tls-server-name": "127.0.0.1"}), json!({}));
    let with_login = format!("http://me:p%40ss@{proxy}");
    assert_both_connect(&world, &far, &[("https_proxy", &with_login), ("NO_PROXY", "other.test,")]);
    let (heads, login) = (heard.try_iter().collect::<Vec<_>>(), BASE64_STANDARD.encode("me:p@ss"));
    let is_right = |head: &String| head.starts_with("CONNECT api.example.test:443 ") && head.contains(&login);
    assert!(heads.len() >= 2 && heads.iter().all(is_right), "{heads:?}");

    let own = kubeconfig(&world, json!({"proxy-url": format!("http://{proxy}")}), json!({}));
    assert_both_connect(&world, own, &[("HTTPS_PROXY", &closed), ("NO_PROXY", "*")]);
    assert!(heard.try_iter().count() >= 2);

    for (scheme, words) in [("http", format!("through the proxy {closed}")), ("ftp", "proxy-url is not".into())] {
        let broken = kubeconfig(&world, json!({"proxy-url": format!("{scheme}://me:secret@{closed}")}), json!({}));
        let ran = tenon(broken, &[]);
        assert!(!ran.stderr.contains("secret"), "{ran:?}");
        ran.says(2, &[&words]);
    }
}

#[test]
fn missing_files_in_kubeconfig_are_skipped_and_a_token_file_may_end_in_a_newline() {
    let world = World::shared();
    let (missing, empty) = (world.folder.path().join("missing"), world.file("empty", ""));
    let list = std::env::join_paths([&missing, &empty, &world.host_kubeconfig(), &missing]).unwrap();
    assert_both_connect(&world, list, &[]);
    tenon(&missing, &[]).says(2, &["no such file exists", missing.to_str().unwrap()]);

    for (end, inline) in [("\n", Value::Null), (" \r\n", json!("outdated"))] {
        world.file("token", token(&world) + end);
        assert_both_connect(&world, kubeconfig(&world, json!({}), json!({"token": inline, "tokenFile": "token"})), &[]);
    }
    world.file("token", "two\nlines\n");
    let malformed = kubeconfig(&world, json!({}), json!({"token": null, "tokenFile": "token"}));
    tenon(malformed, &[]).says(2, &["one token, on one line"]);
}

#[test]
fn rejected_credentials_are_fetched_again_from_the_exec_plugin_or_the_token_file() {
    let world = World::shared();
    let (version, file) = ("client.authentication.k8s.io/v1", world.folder.path().join("credential"));
    let exec = json!({"apiVersion": version, "command": "cat", "args": [file], "interactiveMode": "Never"});
    let as_exec_prints =
        |token: &str| json!({"apiVersion": version, "kind": "ExecCredential", "status": {"token": token}});
    for (user, revoked, valid) in [
        (
            json!({"token": null, "exec": exec}),
            as_exec_prints("revoked").to_string(),
            as_exec_prints(&token(&world)).to_string(),
        ),
        (json!({"token": null, "tokenFile": file}), "revoked".into(), token(&world)),
    ] {
        world.file("credential", revoked);
        let api = block_on(connect(Some(kubeconfig(&world, json!({}), user)), None)).unwrap();
        let refusal = block_on(api.get_path("/api")).unwrap_err().to_string();
        assert!(refusal.contains("rejects these credentials"), "{refusal}");
        world.file("credential", valid);
        let answers = block_on(futures::future::try_join_all((0..8).map(|_| api.get_path("/api")))).unwrap();
        assert!(answers.iter().all(Option::is_some));
        std::fs::remove_file(&file).unwrap();
        assert!(block_on(api.get_path("/api")).unwrap().is_some(), "an accepted token is kept");
    }
}
