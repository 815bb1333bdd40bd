//! A server that misbehaves gives a clear condition to the objects that use it, and to no other.

use std::io::{Read, Write};
use std::time::Duration;

use tenon_e2e::service::{Service, reply};
use tenon_e2e::{Value, World, free_port, json};

use super::{copy, endpoint, put_host_secret, spec};

const TOKEN: &str = "the-endpoints-own-token";

/// Sends the head of a reply with no length, and then this part again and again until the client has had enough.
fn stream(to: &mut std::net::TcpStream, headers: &str, part: &[u8], pause: Duration) -> Option<String> {
    write!(to, "HTTP/1.1 200 OK\r\nConnection: close\r\n{headers}\r\n").ok()?;
    for _ in 0..1000 {
        to.write_all(part).ok()?;
        std::thread::sleep(pause);
    }
    None
}

fn hostile() -> Service {
    Service::start(|seen, to| match seen.line.trim_start_matches("GET /").split('?').next()? {
        "hangs" => to.read(&mut [0]).ok().and(None),
        "drips" => stream(to, "", b".", Duration::from_millis(200)),
        "endless" => stream(to, "", &[b'x'; 64 << 10], Duration::ZERO),
        "huge" => Some("HTTP/1.1 200 OK\r\nContent-Length: 9999999999\r\n\r\n".into()),
        "compressed" => stream(to, "Content-Encoding: gzip\r\n", b"\x1f\x8b", Duration::ZERO),
        "breaks" => write!(to, "HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\nhalf").ok().and(None),
        "closes" => None,
        "babbles" => Some("220 mail.example.test ready\r\n\r\n".into()),
        "echoes" => reply(200, &[], json!({"headers": seen.headers})),
        "echoes-in-a-header" => reply(404, &[&format!("X-Seen: {}", seen.headers["authorization"])], ""),
        "redirects" => reply(302, &["Location: /elsewhere"], "moved"),
        _ => reply(200, &[], "fine"),
    })
}

#[test]
fn each_kind_of_bad_reply_is_named_and_nothing_secret_is() {
    let faults = [
        ("hangs", "gave no answer within 30s"),
        ("drips", "was not complete within 30s"),
        ("endless", "larger than 4 MiB"),
        ("huge", "larger than 4 MiB"),
        ("compressed", "is compressed"),
        ("breaks", "broke off"),
        ("closes", "gave no answer"),
        ("babbles", "gave no answer"),
        ("echoes", "quotes the endpoint's credential"),
        ("echoes-in-a-header", "quotes the endpoint's credential"),
    ];
    let (world, healthy) = (World::shared(), hostile());
    let services: Vec<_> = faults.iter().map(|(name, _)| (*name, hostile())).collect();
    put_host_secret(&world, "login", json!({"token": TOKEN}));
    let plain = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let plain_url = format!("https://{}", plain.local_addr().unwrap());
    std::thread::spawn(move || {
        let answer = |mut stream: std::net::TcpStream| stream.write_all(b"HTTP/1.1 400 Bad\r\n\r\n").map(|()| stream);
        // The connections stay open, so that no reset can overtake the answer.
        plain.incoming().flatten().take(100).map(answer).collect::<Vec<_>>()
    });
    let urls = services.iter().map(|(name, service)| (*name, service.url())).chain([
        ("healthy", healthy.url()),
        ("stopped", format!("http://127.0.0.1:{}", free_port())),
        ("untrusted", world.plane.server.clone()),
        ("plain", plain_url),
    ]);
    let auth = json!({"auth": {"type": "bearer", "secret": "login"}});
    let host = world.run_puppet(spec(urls.map(|(name, url)| endpoint(name, &url, auth.clone())).collect()));
    let faults = [
        &faults[..],
        &[
            ("stopped", "cannot connect"),
            ("untrusted", "not signed by a trusted authority"),
            ("plain", "does not speak TLS"),
        ],
    ]
    .concat();
    for (name, _) in &faults {
        world.puppet(name, copy(name, &format!("/{name}?key=a-secret-query")));
    }

    world.play("redirected", copy("healthy", "/redirects"), "Reconciled");
    assert_eq!((&world.get("ConfigMap/redirected")["data"]["text"], healthy.lines().len()), (&json!("moved"), 1));
    for (name, words) in faults {
        let message = world.wait_reason(&format!("Puppet/{name}"), "ReadFailed");
        assert!(message.starts_with(&format!("GET /{name} of the endpoint {name} failed: ")), "{message}");
        assert!(message.contains(words), "{message}");
    }
    let events: Vec<_> = services.iter().map(|(name, _)| world.events(&format!("Puppet/{name}"))).collect();
    let shown = format!(
        "{} {} {events:?}",
        host.log(),
        Value::from_iter(world.list("Puppet", &world.name).into_iter().map(|mut it| it["status"].take()))
    );
    assert!(!shown.contains(TOKEN) && !shown.contains("a-secret-query"), "{shown}");
}

#[test]
fn a_run_may_make_only_so_many_requests() {
    let (world, service) = (World::shared(), hostile());
    let _host = world.run_puppet(spec(json!([endpoint("api", &service.url(), json!({"requestsPerSecond": 10_000}))])));
    for (name, script, words) in [
        ("reads", json!([["repeat", 201, [["read", ["api", "GET /{i}"], "r"]]]]), "more than 200 HTTP reads"),
        ("sends", json!([["repeat", 101, [["send", ["api", "POST /{i}"]]]]]), "more than 100 sends"),
        ("body", json!([["filler", 4_200_000, "f"], ["send", ["api", "POST /", "$f"]]]), "at most 4 MiB"),
    ] {
        let message = world.play(name, script, "LimitExceeded");
        assert!(message.contains(words), "{message}");
    }
    assert_eq!((service.seen("GET").len(), service.seen("POST").len()), (200, 0));
}
