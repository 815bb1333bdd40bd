//! Turns the replies that a live run had into the `endpoints` of a case.

use std::sync::Arc;

use serde_json::{Value, json};
use tenon_core::http::Response;
use tenon_core::json;
use tenon_engine::HttpRead;

use super::secrets::Masks;

/// The headers that say nothing of what a reply holds.
const PLAIN_HEADERS: [&str; 2] = ["content-type", "x-total-count"];

/// With `masks`, queries are left out and the strings of the replies are replaced.
pub fn stand_ins(reads: &[Arc<HttpRead>], mut masks: Option<&mut Masks>) -> Value {
    let mut endpoints = json!({});
    for (index, read) in reads.iter().enumerate() {
        let request = &read.request;
        if reads[..index].iter().any(|earlier| earlier.request == *request) {
            continue;
        }
        let url = match &masks {
            Some(masks) => masks.path(request.path()),
            None if request.below.starts_with('/') => request.below.clone(),
            None => request.path().into(),
        };
        let reply = match &read.response {
            Some(response) => fixed_reply(response, request.is_sensitive, masks.as_deref_mut()),
            None => json!({"noAnswer": true}),
        };
        let replies = json::section(json::section(&mut endpoints, &request.endpoint), "replies");
        let known = &mut replies[format!("{} {url}", request.method)];
        *known = match known.take() {
            Value::Null => reply,
            Value::Array(earlier) => earlier.into_iter().chain([reply]).collect(),
            first => json!([first, reply]),
        };
    }
    endpoints
}

/// Whether a `Link` header has the relation `next`. Its URLs may hold that word too.
fn has_next_page(link: &str) -> bool {
    link.split('<').filter_map(|link| link.split_once('>')).any(|(_, parameters)| parameters.contains("next"))
}

fn fixed_reply(response: &Response, is_sensitive: bool, mut masks: Option<&mut Masks>) -> Value {
    let mut headers = json!({});
    for (name, value) in &response.headers {
        headers[name] = match masks.as_deref_mut() {
            Some(_) if PLAIN_HEADERS.contains(&name.as_str()) => value.as_str().into(),
            // That there is a next page must stay. The list of replies answers whatever is then asked.
            Some(masks) if name == "link" && has_next_page(value) => {
                format!("<?page={}>; rel=\"next\"", masks.text(value)).into()
            }
            Some(masks) => masks.text(value).into(),
            None => value.as_str().into(),
        };
    }
    json::object_mut(&mut headers)
        .retain(|name, _| !["connection", "content-length", "date", "transfer-encoding"].contains(&&**name));
    let body = match masks {
        Some(masks) => masks.body(&response.body, is_sensitive),
        None => response.body.clone(),
    };
    let mut reply = json!({"status": response.status, "headers": headers});
    match serde_json::from_slice(&body) {
        Ok(Value::Null) | Err(_) => reply["body"] = String::from_utf8_lossy(&body).into(),
        Ok(parsed) => reply["json"] = parsed,
    }
    reply
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_host_named_next_is_no_next_page() {
        assert!(has_next_page(r#"<https://a.test/?page=1>; rel="prev", <https://a.test/?page=3>; rel="next""#));
        assert!(!has_next_page(r#"<https://nextcloud.test/?page=1>; rel="prev""#));
    }
}
