//! Seeded random changes, swaps and faults, after which the cluster must be as it would have been without the faults.
//!
//! The seed fixes what is done, but not how it falls between the host's requests.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use rand::rngs::StdRng;
use rand::seq::{IndexedRandom, SliceRandom};
use rand::{RngExt, SeedableRng};
use tenon_e2e::proxy::{Fault, Proxy};
use tenon_e2e::puppet::{self, config_map, write};
use tenon_e2e::service::{Service, reply};
use tenon_e2e::{Host, World, bundled_module, eventually, eventually_equals, json};

use crate::story::{self, OBJECTS, PLUGINS};

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |value| value.parse().unwrap_or_else(|_| panic!("{name} must be a number")))
}

/// Fails one request in five, until it is healed.
fn make_lossy(proxy: &Proxy, random: &mut StdRng) {
    let mut random = StdRng::from_rng(random);
    proxy.fail(move |_| {
        let delay = Fault::Delay(Duration::from_millis(random.random_range(1..300)));
        let faults = [Fault::Answer(429), Fault::Answer(500), Fault::LoseReply, delay];
        random.random_ratio(1, 5).then(|| faults.choose(&mut random).cloned()).flatten()
    });
}

/// Stores the same code under another digest, or garbage, or goes back to the bundled module.
fn swap(world: &World, random: &mut StdRng) -> String {
    let (plugin, _) = PLUGINS.choose(random).expect("a plugin");
    match random.random_range(0..3) {
        0 => {
            let module = [std::fs::read(bundled_module(plugin)).expect("a module"), b"\0\x02\x01n".into()].concat();
            world.store_module(plugin, &zstd::encode_all(&module[..], 1).expect("compression"));
        }
        1 => world.store_module(plugin, b"garbage"),
        _ => {
            let config_map = format!("ConfigMap/tenon-system/plugin-{plugin}");
            world.find(&config_map).inspect(|_| world.delete(&config_map));
        }
    }
    format!("a swap of {plugin}")
}

fn disturb(world: &World, proxy: &Proxy, mut host: Host, random: &mut StdRng) -> Host {
    let (what, ()) = match random.random_range(0..30) {
        0..5 => ("cut watches".into(), proxy.cut_watches()),
        5..10 => ("expired watches".into(), proxy.expire_watches()),
        10..16 => {
            let kind = ["/secrets", "/deployments", "/jobs", "/services", "/auths", "/apis/"].choose(random);
            ("late watches".into(), proxy.freeze_watches(kind.expect("a kind")))
        }
        16..25 => (swap(world, random), ()),
        25..29 => {
            world.crash(host);
            // A host whose first requests get no answer says so and ends.
            proxy.heal();
            host = world.start_host();
            ("a killed host".into(), make_lossy(proxy, random))
        }
        _ => ("a restarted API server".into(), world.plane.restart_api_server()),
    };
    println!("  {what}");
    host
}

fn wait_verdicts(world: &World) {
    for (plugin, _) in PLUGINS {
        let stored = world.find(&format!("ConfigMap/tenon-system/plugin-{plugin}"));
        let (status, reference) = match stored {
            Some(stored) if stored["binaryData"]["plugin.wasm"] == "Z2FyYmFnZQ==" => (json!({}), "InvalidModule"),
            Some(_) => (json!({"active": {"source": "ConfigMap"}}), "Current"),
            None => (json!({"active": {"source": "Bundled"}}), "Current"),
        };
        world.wait(&format!("Plugin/{plugin}"), json!({"status": status}));
        world.wait_condition(&format!("Plugin/{plugin}"), "UpToDate", reference);
    }
}

#[test]
fn random_changes_swaps_and_faults_change_no_end() {
    let (seed, seconds) = (setting("TENON_SOAK_SEED", 1), setting("TENON_SOAK_SECONDS", 30));
    let mut random = StdRng::seed_from_u64(seed);
    let (undisturbed, world) = (story::begin(), story::begin());
    let proxy = world.start_proxy();
    let (_undisturbed_host, mut host) = (undisturbed.start_host(), world.start_host());
    story::assert_same_end(&undisturbed, &world, &[]);

    let started = Instant::now();
    for round in (1..).take_while(|_| started.elapsed().as_secs() < seconds) {
        println!("round {round} of seed {seed}, at {} s", started.elapsed().as_secs());
        let mut changes = story::changes(round);
        changes.shuffle(&mut random);
        changes.truncate(random.random_range(1..=changes.len()));
        make_lossy(&proxy, &mut random);
        for change in &changes {
            [&undisturbed, &world].into_iter().for_each(|world| change.make(world));
            host = disturb(&world, &proxy, host, &mut random);
            story::play_kubelet(&world);
            // Part of the disturbance: it decides how far the host gets before the next one.
            std::thread::sleep(Duration::from_millis(random.random_range(0..400)));
        }
        proxy.heal();
        wait_verdicts(&world);
        story::assert_same_end(&undisturbed, &world, &changes);
        eventually("the host to be ready", || {
            Some(host.get("/readyz")).filter(|(code, _)| *code == 200).ok_or_else(String::new)
        });
        story::assert_survivor_writes_nothing(&world, &host);
        // Not each time, so that damage to one host has time to build up.
        if round % 5 == 0 {
            host = world.assert_restart_writes_nothing(host, OBJECTS);
        }
    }
    world.assert_restart_writes_nothing(host, OBJECTS);
}

/// What an outside service holds.
#[derive(Default)]
struct Outside {
    text: String,
    items: BTreeSet<String>,
    /// While it is set, some requests fail and some replies are lost.
    faults: Option<StdRng>,
}

fn serve(outside: Arc<Mutex<Outside>>) -> Service {
    Service::start(move |seen, _| {
        let mut outside = outside.lock().unwrap();
        let fault = outside.faults.as_mut().map(|random| random.random_range(0..8));
        let (method, path) = seen.line.split_once(' ')?;
        let answer = match method {
            _ if fault == Some(0) => reply(503, &[], ""),
            "POST" => reply(if outside.items.insert(path.into()) { 201 } else { 200 }, &[], ""),
            _ if path == "/text" => reply(200, &[], &outside.text),
            _ => reply(if outside.items.contains(path) { 200 } else { 404 }, &[], ""),
        };
        answer.filter(|_| fault != Some(1))
    })
}

#[test]
fn rollouts_in_steps_and_outside_services_come_through_faults() {
    const PUPPETS: usize = 6;
    let (seed, seconds) = (setting("TENON_SOAK_SEED", 1), setting("TENON_SOAK_SECONDS", 30));
    let (mut random, world) = (StdRng::seed_from_u64(seed), World::shared());
    let outside = Arc::new(Mutex::new(Outside::default()));
    let (service, proxy) = (serve(outside.clone()), world.start_proxy());
    let endpoint = json!({"name": "api", "url": service.url(), "read": ["GET /*"], "send": ["POST /*"], "interval": "1s", "requestsPerSecond": 100});
    // The faults make objects unhealthy for a while, and that is to delay a rollout and not to undo it.
    let rollout = json!({"steps": [1, "50%"], "soak": "1s", "maxFailures": PUPPETS, "maxSends": PUPPETS});
    world.add_puppet_plugin(
        &world.name,
        json!({"grants": [write("", "ConfigMap")], "endpoints": [endpoint], "rollout": rollout}),
    );
    let start_host = || world.start_host_with(&["--lease-duration=4s"]);
    let mut host = start_host();
    for name in (0..PUPPETS).map(|index| format!("p{index}")) {
        let script = json!([
            ["read", ["api", "GET /text"], "text"],
            ["read", ["api", format!("GET /{name}")], "item"],
            ["if", "$item/status", 404, [["send", ["api", format!("POST /{name}")]]]],
            ["apply", config_map(&name, json!({"text": "$text/text", "version": "{version}"}))],
        ]);
        world.puppet(&name, script);
    }
    world.wait_tally(PUPPETS as u64, PUPPETS as u64);
    let field_of_each = |field: &str| -> Vec<String> {
        let children = world.list("ConfigMap", &world.name);
        children.iter().filter_map(|child| child["data"][field].as_str().map(Into::into)).collect()
    };
    let versions = || field_of_each("version").iter().map(|text| text.parse().unwrap()).collect::<Vec<u32>>();

    let started = Instant::now();
    for round in (1..).take_while(|_| started.elapsed().as_secs() < seconds) {
        println!("rollout {round} of seed {seed}, at {} s", started.elapsed().as_secs());
        let faults = Some(StdRng::from_rng(&mut random));
        *outside.lock().unwrap() = Outside { text: format!("round {round}"), items: BTreeSet::new(), faults };
        world.store_module(&world.name, &puppet::module(round));
        make_lossy(&proxy, &mut random);
        let mut reached = versions();
        for _ in 0..random.random_range(1..12) {
            match random.random_range(0..8) {
                0 => proxy.cut_watches(),
                1 => proxy.expire_watches(),
                2 => {
                    host.signal(rustix::process::Signal::KILL);
                    proxy.heal();
                    host = start_host();
                    make_lossy(&proxy, &mut random);
                }
                // Part of the disturbance: it decides how far the rollout gets before the next one.
                _ => std::thread::sleep(Duration::from_millis(random.random_range(0..2000))),
            }
            let before = std::mem::replace(&mut reached, versions());
            assert!(
                reached.len() == PUPPETS && before.iter().zip(&reached).all(|(old, new)| old <= new),
                "{before:?} became {reached:?}"
            );
        }
        proxy.heal();
        outside.lock().unwrap().faults = None;
        let digest = tenon_core::hash::digest(&puppet::module(round));
        world.wait(&world.plugin(), json!({"status": {"active": {"digest": digest}, "rollout": null}}));
        eventually_equals(
            || (versions(), field_of_each("text")),
            (vec![round; PUPPETS], vec![format!("round {round}"); PUPPETS]),
        );
        eventually_equals(|| outside.lock().unwrap().items.len(), PUPPETS);
        world.wait_tally(PUPPETS as u64, PUPPETS as u64);
    }
}
