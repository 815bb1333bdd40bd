//! The WIT interface `http`, answered from the replies that a unit test gives.

use serde_json::Value;

use super::call;
use super::run::{Entry, Read, Sent};
use crate::Kind;
use crate::wit::bindings::tenon::operator::http::{Request, Response};

fn as_sent(Request { endpoint, method, url, headers, body }: &Request) -> Sent {
    Sent {
        endpoint: endpoint.clone(),
        request: format!("{method} {url}"),
        headers: headers.clone(),
        body: body.clone(),
        receipt: None,
    }
}

fn parse(options: Option<&str>) -> Value {
    serde_json::from_str(options.unwrap_or("{}")).expect("the SDK has just written this JSON")
}

pub fn read(request: &Request, options: Option<&str>) -> Response {
    let Sent { endpoint, request, .. } = as_sent(request);
    let found = call::with(|call| {
        call.run.reads.push(Read::Http { endpoint: endpoint.clone(), request: request.clone() });
        let given = |key: &str| call.world.replies.get(&(endpoint.clone(), key.to_owned())).cloned();
        given(&request).or_else(|| given(request.split('?').next()?))
    });
    let Some(response) = found else {
        panic!("no reply is given for {request}: add .reply({endpoint:?}, {request:?}, ...)")
    };
    let is_accepted = parse(options)["accept"].as_array().is_some_and(|all| all.contains(&response.status.into()));
    assert!(
        is_accepted || !matches!(response.status, 401 | 403 | 429 | 500..),
        "the host ends the call as ReadFailed when {request} is answered with {}: test that in a YAML case",
        response.status
    );
    response
}

pub fn send(request: &Request, options: Option<&str>) {
    let stated = &parse(options)["receipt"];
    let named = stated["name"].as_str().map(|name| Kind::SECRET.named(name));
    let receipt = named.map(|named| stated["namespace"].as_str().map_or(named.clone(), |it| named.in_namespace(it)));
    call::with(|call| call.run.plan.push(Entry::Send(Sent { receipt, ..as_sent(request) })));
}
