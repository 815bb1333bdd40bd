//! A test plugin that does whatever its object's `spec.script` says, or else its config's.
//!
//! It calls the bindings directly, since it must be able to send what the SDK never would. A string such as
//! `$source/data/key` stands for that part of a variable. Inside a string, `{i}` is the count of the innermost `repeat`,
//! and `{version}` the module's version.

use std::hint::black_box;

use tenon_sdk::glue::bindings::tenon::operator::{cluster, http, plan, types};
use tenon_sdk::prelude::{Value, json};
use tenon_sdk::{Outcome, Plugin, Result, failed, invalid, random, serde_json, waiting};

/// Tests rewrite the digits in the compiled module, to get one that behaves differently.
static VERSION: &str = "puppet-version-0000";

struct Puppet(Value);

impl Plugin for Puppet {
    type Object = Value;
    type Config = Value;

    fn reconcile(object: Value, config: Value) -> Result<Outcome> {
        Self::play("script", object, config)
    }

    fn finalize(object: Value, config: Value) -> Result<Outcome> {
        Self::play("finalize", object, config)
    }
}

fn text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

/// From `[apiVersion, kind, name]` or `[apiVersion, kind, name, namespace]`.
fn reference(parts: &Value) -> types::ObjectRef {
    types::ObjectRef {
        api_version: text(&parts[0]),
        kind: text(&parts[1]),
        name: text(&parts[2]),
        namespace: parts.get(3).map(text),
    }
}

/// From `[endpoint, "METHOD url", body, headers]`, of which the last two may be left out.
fn request(parts: &Value) -> http::Request {
    let line = text(&parts[1]);
    let (method, url) = line.split_once(' ').unwrap_or_default();
    let headers = parts[3].as_object().into_iter().flatten().map(|(name, value)| (name.clone(), text(value))).collect();
    let body = optional(&parts[2]).unwrap_or_default().into();
    http::Request { endpoint: text(&parts[0]), method: method.into(), url: url.into(), headers, body }
}

fn optional(value: &Value) -> Option<String> {
    (!value.is_null()).then(|| text(value))
}

fn read_http(parts: &Value, options: &Value) -> Value {
    let http::Response { status, headers, body } = http::read(&request(parts), optional(options).as_deref());
    let json = serde_json::from_slice::<Value>(&body).unwrap_or_default();
    json!({"status": status, "headers": Value::from_iter(headers), "text": String::from_utf8_lossy(&body), "json": json})
}

fn cause(reason: &Value) -> types::Cause {
    types::Cause { reason: text(reason), message: "said the puppet".into() }
}

fn recurse(depth: u64) -> u64 {
    if black_box(depth) == u64::MAX { 0 } else { black_box(recurse(depth + 1)) + 1 }
}

impl Puppet {
    fn play(export: &str, object: Value, config: Value) -> Result<Outcome> {
        let script = object["spec"].get(export).unwrap_or(&config[export]).clone();
        let version: u32 = black_box(VERSION)[15..].parse()?;
        let variables = json!({"self": object, "config": config, "version": version, "random": random::password(16)?, "now": tenon_sdk::now()});
        Ok(Self(variables).run(&script)?.unwrap_or_else(Outcome::ready))
    }

    fn fill(&self, value: &Value) -> Value {
        match value {
            Value::String(text) => match text.strip_prefix('$') {
                Some(path) => self.0.pointer(&format!("/{path}")).cloned().unwrap_or_default(),
                None => ["i", "version"]
                    .iter()
                    .fold(text.clone(), |text, name| text.replace(&format!("{{{name}}}"), &self.0[name].to_string()))
                    .into(),
            },
            Value::Array(items) => items.iter().map(|item| self.fill(item)).collect(),
            Value::Object(fields) => {
                Value::Object(fields.iter().map(|(key, field)| (key.clone(), self.fill(field))).collect())
            }
            other => other.clone(),
        }
    }

    fn run(&mut self, script: &Value) -> Result<Option<Outcome>> {
        for line in script.as_array().into_iter().flatten() {
            let (verb, argument) = (text(&line[0]), self.fill(&line[1]));
            let count = argument.as_u64().unwrap_or_default();
            match verb.as_str() {
                "if" => match self.run(&line[if argument == line[2] { 3 } else { 4 }])? {
                    None => {}
                    ended => return Ok(ended),
                },
                "repeat" => {
                    for index in 0..count {
                        self.0["i"] = index.into();
                        self.run(&line[2])?;
                    }
                }
                "progressing" => return Ok(Some(Outcome::progressing(&text(&argument), "said the puppet"))),
                "waiting" => return Err(waiting(&text(&argument), "said the puppet")),
                "invalid" => return Err(invalid(&text(&argument), "said the puppet")),
                "failed" => return Err(failed(&text(&argument), "said the puppet")),
                "get" | "list" | "serves" | "probe" | "filler" => self.0[text(&line[2])] = read(&verb, &argument)?,
                "read" => self.0[text(&line[2])] = read_http(&argument, &self.fill(&line[3])),
                _ => act(&verb, &argument, &self.fill(&line[2])),
            }
        }
        Ok(None)
    }
}

fn read(verb: &str, argument: &Value) -> Result<Value> {
    let types::ObjectRef { api_version, kind, namespace, name: selector } = reference(argument);
    Ok(match verb {
        "get" => {
            cluster::get(&reference(argument)).map(|json| serde_json::from_str(&json)).transpose()?.unwrap_or_default()
        }
        "serves" => cluster::serves(&api_version, &kind).into(),
        "list" => {
            let name = |json: &String| Ok(serde_json::from_str::<Value>(json)?["metadata"]["name"].take());
            cluster::list(&api_version, &kind, namespace.as_deref(), &selector)
                .iter()
                .map(name)
                .collect::<Result<_>>()?
        }
        "filler" => "x".repeat(argument.as_u64().unwrap_or_default() as usize).into(),
        _ => {
            let (wall, steady) = (std::time::SystemTime::now(), std::time::Instant::now());
            std::thread::sleep(std::time::Duration::from_millis(5));
            json!({
                "clockMoves": wall != std::time::SystemTime::now() || !steady.elapsed().is_zero(),
                "files": std::fs::read_dir("/").is_ok() || std::fs::read_dir(".").is_ok(),
                "socket": std::net::TcpStream::connect(text(argument)).is_ok(),
                "environment": std::env::vars().count(),
                "arguments": std::env::args().count(),
                "earlierCalls": CALLS.fetch_add(1, std::sync::atomic::Ordering::Relaxed),
            })
        }
    })
}

static CALLS: std::sync::atomic::AtomicU32 = std::sync::atomic::AtomicU32::new(0);

fn act(verb: &str, argument: &Value, extra: &Value) {
    let count = argument.as_u64().unwrap_or_default();
    match verb {
        "apply" => plan::apply(&text(argument), optional(extra).as_deref()),
        "send" => http::send(&request(argument), optional(extra).as_deref()),
        "keep" => plan::keep(&reference(argument)),
        "patch" => plan::patch(&reference(argument), &text(extra)),
        "delete" => plan::delete(&reference(argument)),
        "barrier" => plan::barrier(),
        "ownedBy" => plan::owned_by(&reference(argument)),
        "status" => plan::set_status(&text(argument)),
        "condition" => plan::set_condition(&text(argument), plan::Truth::Yes, &cause(argument)),
        "event" => plan::emit_event(plan::Severity::Normal, &cause(argument)),
        "say" => {
            plan::emit_event(plan::Severity::Normal, &types::Cause { reason: "Said".into(), message: text(argument) })
        }
        "requeue" => plan::requeue_after(count as u32),
        "print" => println!("{}", text(argument)),
        "sleep" => std::thread::sleep(std::time::Duration::from_secs(count)),
        "allocate" => drop(black_box(vec![1_u8; (count as usize) << 20])),
        "recurse" => println!("{}", recurse(0)),
        "spin" => while black_box(true) {},
        "panic" => panic!("{}", text(argument)),
        other => panic!("the script has an unknown verb: {other}"),
    }
}

tenon_sdk::export!(Puppet);
