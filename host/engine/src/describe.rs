//! A proposal as JSON, for `render` and `explain`.

use serde_json::{Value, json};
use tenon_core::plan::Event;
use tenon_core::plan::intent::{Action, CheckedEntry, Intent, Options, Step};
use tenon_core::plan::request::CheckedRequest;
use tenon_core::{Target, json, redact};

use crate::propose::proposal::{Checked, Decision, Proposal};
use crate::record::Read;

/// An object's `apiVersion`, `kind`, `namespace` and `name`.
pub fn target(target: &Target) -> Value {
    let Target { resource, namespace, name } = target;
    json!({"apiVersion": resource.api_version, "kind": resource.kind, "namespace": (!namespace.is_empty()).then_some(namespace), "name": name})
}

/// An Event's `type`, `reason` and `message`.
pub fn event(event: &Event) -> Value {
    json!({"type": if event.warning { "Warning" } else { "Normal" }, "reason": event.cause.reason, "message": event.cause.message})
}

/// A request's `endpoint`, `method`, `url`, `headers` and `body`. With `mask`, the query and all values are left out.
pub fn request(request: &CheckedRequest, mask: bool) -> Value {
    let url = match request.url().split_once('?') {
        Some((path, _)) if mask => format!("{path}?{}", redact::MASK),
        _ => request.url(),
    };
    let shown = |value: Value| if mask { redact::MASK.into() } else { value };
    let headers: Value = request.headers.iter().map(|(name, value)| (name, shown(value.as_str().into()))).collect();
    let body =
        || serde_json::from_slice(&request.body).unwrap_or_else(|_| String::from_utf8_lossy(&request.body).into());
    let mut described = json!({"endpoint": request.endpoint, "method": request.method, "url": url});
    json::object_mut(&mut described).extend((!request.headers.is_empty()).then(|| ("headers".into(), headers)));
    json::object_mut(&mut described).extend((!request.body.is_empty()).then(|| ("body".into(), shown(body()))));
    described
}

/// A run's outcome, reads, plan and writes. With `mask`, the values of Secrets and the contents of requests are left out.
pub fn proposal(parent: &Target, proposal: &Proposal, mask: bool) -> Value {
    let verdict = proposal.verdict();
    let cause = verdict.cause();
    let mut described = json!({
        "object": target(parent),
        "outcome": verdict.name(),
        "reason": cause.reason,
        "message": cause.message,
        "reads": proposal.reads().iter().map(|one| read(one, mask)).collect::<Vec<_>>(),
        "output": (!proposal.output.is_empty()).then_some(&proposal.output),
    });
    if let Ok(checked) = &proposal.result {
        json::object_mut(&mut described)
            .extend(json::fields(&plan(checked, mask)).map(|(key, value)| (key.clone(), value.clone())));
    }
    json::object_mut(&mut described).retain(|_, value| !value.is_null());
    if mask {
        // For values that a plugin has copied out of a Secret. Names stay, so that the report can still be followed.
        let names = ["name", "namespace", "kind", "apiVersion", "serves", "endpoint", "method"];
        proposal.scrubber().scrub_all(json::strings_mut(&mut described, &names));
    }
    described
}

fn read(read: &Read, mask: bool) -> Value {
    match read {
        Read::Http(read) => {
            json!({"http": request(&read.request, mask), "status": read.response.as_ref().map(|it| it.status)})
        }
        Read::Get { target: asked, found } => json!({"get": target(asked), "found": found.is_some()}),
        Read::Serves { kind, served } => json!({"serves": kind.to_string(), "found": served}),
        Read::List { resource, query, selector, found } => {
            let asked = json!({"apiVersion": resource.api_version, "kind": resource.kind, "namespace": query.namespace, "labelSelector": selector});
            json!({"list": asked, "found": found.len()})
        }
    }
}

fn plan(checked: &Checked, mask: bool) -> Value {
    let Intent { entries, status, conditions, events, requeue_after, .. } = &checked.intent;
    let entries: Vec<_> = entries
        .iter()
        .map(|entry| match entry {
            CheckedEntry::Object(planned) => step(planned, mask),
            CheckedEntry::Send(send) => {
                let receipt = send.receipt.as_ref().map(|step| target(&step.target));
                json!({"action": "send", "request": request(&send.request, mask), "receipt": receipt})
            }
            CheckedEntry::Barrier => json!({"action": "barrier"}),
            CheckedEntry::Owner(owner) => json!({"action": "owned-by", "target": target(owner)}),
        })
        .collect();
    let write = |verb: &str, written: &Target| json!({"verb": verb, "target": target(written)});
    let changes = checked.decisions.iter().filter_map(|decision| match decision {
        Decision::Object(object) => Some(write(object.change.as_ref().ok()?.as_ref()?.verb(), &object.target)),
        Decision::Send(send) => send.is_due().then(|| json!({"verb": "send", "request": request(&send.request, mask)})),
        Decision::Barrier | Decision::Owner(..) => None,
    });
    let writes = changes.chain(checked.pruning.due.iter().map(|(child, _)| write("prune", child)));
    let truth = |status: Option<bool>| status.map_or("Unknown", |is_true| if is_true { "True" } else { "False" });
    let conditions = conditions.iter().map(|one| json!({"type": one.kind, "status": truth(one.status), "reason": one.cause.reason, "message": one.cause.message}));
    json!({
        "plan": entries,
        "status": status,
        "conditions": conditions.collect::<Vec<_>>(),
        "events": events.iter().map(event).collect::<Vec<_>>(),
        "requeueAfter": requeue_after,
        "writes": writes.collect::<Vec<_>>(),
    })
}

fn step(step: &Step, mask: bool) -> Value {
    let shown = |body: &Value| {
        let mut body = body.clone();
        if mask && step.target.resource.is_secret() {
            body.get_mut("data")
                .and_then(Value::as_object_mut)
                .into_iter()
                .flatten()
                .for_each(|(_, value)| *value = redact::MASK.into());
        }
        body
    };
    let target = target(&step.target);
    match &step.action {
        Action::Apply(object, options) if *options == Options::default() => {
            json!({"action": "apply", "target": target, "object": shown(object)})
        }
        Action::Apply(object, options) => {
            json!({"action": "apply", "target": target, "object": shown(object), "options": options})
        }
        Action::Patch(fields) => json!({"action": "patch", "target": target, "fields": shown(fields)}),
        Action::Keep => json!({"action": "keep", "target": target}),
        Action::Delete => json!({"action": "delete", "target": target}),
    }
}
