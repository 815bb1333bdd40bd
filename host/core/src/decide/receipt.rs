//! Receipts: the Secrets in which the host notes a send that must not be repeated, and the reply to it.
//!
//! Receipts are stored in clusters and read by plugins, so their keys and states must never change.

use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use jiff::Timestamp;
use serde_json::{Value, json};

use crate::decide::child::Family;
use crate::http::Response;
use crate::json::{self, text};
use crate::{Object, Target};

/// Holds the time at which the host was about to send. A receipt has it only while it is `sending`.
pub const SENDING_ANNOTATION: &str = "tenon.dev/sending-since";
/// How long a request whose reply never came may still take effect.
pub const PATIENCE: Duration = Duration::from_secs(120);
/// The largest reply that a receipt holds. A whole Secret may have 1 MiB.
pub const BODY_BYTES: usize = 512 << 10;

/// What a receipt says at some time.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum State {
    /// The request may be under way for this much longer.
    Sending(Duration),
    /// It says `sending`, but its time is up, so the host must make it `unknown`.
    Overdue,
    /// It holds the reply.
    Answered,
    /// Nobody knows whether the send happened.
    Unknown,
}

fn decoded(data: &Value, key: &str) -> Vec<u8> {
    BASE64_STANDARD.decode(text(&data[key])).unwrap_or_default()
}

/// Whether a Secret with this `data` is a receipt.
pub fn is_receipt(data: &Value) -> bool {
    matches!(&decoded(data, "state")[..], b"sending" | b"answered" | b"unknown") && data["status"].is_string()
}

/// A Secret's `data` without a receipt's `state` and `status`. Those are ordinary words, which no message should lose.
pub fn secret_part(mut data: Value) -> Value {
    if is_receipt(&data) {
        json::object_mut(&mut data).retain(|key, _| key != "state" && key != "status");
    }
    data
}

/// The body of the reply in a receipt's `data`.
pub fn body(data: &Value) -> Vec<u8> {
    decoded(data, "body")
}

/// Reads a receipt. One that makes no sense is unknown, so that it never leads to a second send.
pub fn state(receipt: &Object, now: Timestamp) -> State {
    match &decoded(&receipt.field("data"), "state")[..] {
        b"answered" => State::Answered,
        b"sending" => {
            let created = receipt.field("metadata")["creationTimestamp"].take();
            let since = receipt.annotations.get(SENDING_ANNOTATION).unwrap_or(text(&created)).parse::<Timestamp>();
            let left = since
                .ok()
                .and_then(|since| Duration::try_from(since.checked_add(PATIENCE).ok()?.duration_since(now)).ok());
            // An earlier leader's clock may be a little ahead. A time far in the future would hold the object for ever.
            left.filter(|left| !left.is_zero() && *left <= 2 * PATIENCE).map_or(State::Overdue, State::Sending)
        }
        _ => State::Unknown,
    }
}

fn data(state: &str, response: Option<&Response>) -> Value {
    let status = response.map(|response| response.status.to_string()).unwrap_or_default();
    let location = response.and_then(|response| response.header("location")).unwrap_or_default();
    let body = response.map_or(&[][..], |response| &response.body);
    let values =
        [("state", state.as_bytes()), ("status", status.as_bytes()), ("location", location.as_bytes()), ("body", body)];
    values.into_iter().map(|(key, value)| (key, BASE64_STANDARD.encode(value))).collect()
}

/// The receipt to create before a send.
pub fn sending(target: &Target, family: &Family, now: Timestamp) -> Value {
    let metadata = json!({"namespace": target.namespace, "name": target.name});
    let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "data": data("sending", None)});
    let since = json!({"metadata": {"annotations": {SENDING_ANNOTATION: format!("{now:.0}")}}});
    json::merged(&family.stamp(target, &secret, false), &since)
}

fn ending(data: Value) -> Value {
    json!({"metadata": {"annotations": {SENDING_ANNOTATION: null}}, "data": data})
}

/// The merge patch that stores a reply, or `None` if the reply is too large for that.
pub fn answered(response: &Response) -> Option<Value> {
    (response.body.len() <= BODY_BYTES).then(|| ending(data("answered", Some(response))))
}

/// The merge patch that makes a receipt `unknown`. `status` is that of the reply, if one came.
pub fn unknown(status: Option<u16>) -> Value {
    ending(data("unknown", status.map(|status| Response { status, ..Response::default() }).as_ref()))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures;

    #[test]
    fn a_receipt_is_sending_for_two_minutes_and_unknown_if_it_makes_no_sense() {
        let now = "2030-01-01T00:10:00Z".parse().unwrap();
        for (word, since, expected) in [
            ("answered", None, State::Answered),
            ("unknown", None, State::Unknown),
            ("", None, State::Unknown),
            ("sending", Some("2030-01-01T00:08:01Z"), State::Sending(Duration::from_secs(1))),
            ("sending", Some("2030-01-01T00:08:00Z"), State::Overdue),
            ("sending", Some("2030-01-01T00:10:30Z"), State::Sending(Duration::from_secs(150))),
            ("sending", Some("2031-01-01T00:00:00Z"), State::Overdue),
            ("sending", Some("soon"), State::Overdue),
            ("sending", None, State::Sending(Duration::from_secs(60))),
        ] {
            let mut metadata = json!({"name": "r", "uid": "r", "creationTimestamp": "2030-01-01T00:09:00Z"});
            since.inspect(|since| metadata["annotations"] = json!({SENDING_ANNOTATION: since}));
            let secret = json!({"metadata": metadata, "data": data(word, None)});
            let receipt = Object::parse(&fixtures::secrets(), &secret.to_string()).unwrap();
            assert_eq!(state(&receipt, now), expected, "{word} {since:?}");
        }
    }
}
