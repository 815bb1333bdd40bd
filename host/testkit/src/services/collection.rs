//! A small REST collection: it keeps JSON objects, gives each an id, and can make up values that it shows only once.

use anyhow::{Result, ensure};
use serde::Deserialize;
use serde_json::{Value, json};
use tenon_core::http::{Response, path};
use tenon_core::{hash, json};

/// Under another seed, ids begin this much higher. That is how the crash check learns which values follow from them.
const IDS_PER_SEED: u64 = 1000;

/// A collection as a case states it, and as requests then change it.
#[derive(Clone, Default, Hash, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Collection {
    items: Vec<Value>,
    /// The field by which an item's path names it. Left out, it is `id`.
    key: Option<String>,
    /// The path under which single items are, if it is not the collection's own.
    item_path: Option<String>,
    /// Fields that get a made-up text when an item is created.
    generated: Vec<String>,
    /// The same, but only the reply to that request shows them.
    shown_once: Vec<String>,
    /// Whether an update makes and shows those anew.
    renew_on_update: bool,
    page_size: Option<usize>,
    #[serde(skip)]
    path: String,
    #[serde(skip)]
    last_id: u64,
}

fn reply(status: u16, body: &Value) -> Response {
    let headers = vec![("content-type".into(), "application/json".into())];
    Response { status, headers, body: json::compact(body).into() }
}

fn refusal(status: u16, message: &str) -> Response {
    reply(status, &json!({"message": message}))
}

fn as_text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), Into::into)
}

impl Collection {
    /// Checks a stated collection, and fills in what its items lack.
    pub fn at(mut self, path: &str) -> Result<Self> {
        for path in self.item_path.as_deref().into_iter().chain([path]) {
            ensure!(
                path.starts_with('/') && !path.contains(['*', '?']),
                "{path} must be one path, such as /orgs/acme/repos"
            );
        }
        ensure!(self.items.iter().all(Value::is_object), "each of its items must be a map");
        ensure!(self.page_size != Some(0), "pageSize must be at least 1");
        self.path = path.into();
        self.last_id = self.items.iter().filter_map(|item| item["id"].as_u64()).max().unwrap_or(0);
        for item in std::mem::take(&mut self.items) {
            let made_up = self.made_up(0);
            self.items.push(json::merged(&made_up, &item));
        }
        Ok(self)
    }

    /// The items, with the fields that a read would not show.
    pub fn items(&self) -> &[Value] {
        &self.items
    }

    /// The items without their made-up values, sorted.
    pub fn contents(&self) -> Vec<Value> {
        let mut contents: Vec<_> = self.items.iter().map(|item| self.content_of(item)).collect();
        contents.sort_by_cached_key(json::compact);
        contents
    }

    /// Each made-up text, with a name that is made from its field and from its item's content.
    pub fn generated_texts(&self) -> Vec<(String, String)> {
        let mut texts = Vec::new();
        for item in &self.items {
            let content = hash::fingerprint(&[&self.path, &json::compact(&self.content_of(item))]);
            for field in self.generated.iter().chain(&self.shown_once) {
                let text = item[field].as_str().filter(|text| text.starts_with(&format!("{field}-")));
                texts.extend(text.map(|text| (text.to_owned(), format!("<{field} of {content}>"))));
            }
        }
        texts
    }

    fn content_of(&self, item: &Value) -> Value {
        let is_made_up =
            |field: &String| field == "id" || self.generated.contains(field) || self.shown_once.contains(field);
        Value::Object(
            json::fields(item)
                .filter(|(field, _)| !is_made_up(field))
                .map(|(key, it)| (key.clone(), it.clone()))
                .collect(),
        )
    }

    /// An id and the generated fields for a new item.
    fn made_up(&mut self, seed: u8) -> Value {
        self.last_id = self.last_id.saturating_add(1);
        let id = self.last_id.saturating_add(IDS_PER_SEED * u64::from(seed));
        let texts =
            self.generated.iter().chain(&self.shown_once).map(|field| (field.as_str(), json!(format!("{field}-{id}"))));
        texts.chain([("id", id.into())]).collect()
    }

    fn as_read(&self, item: &Value) -> Value {
        json::merged(item, &self.shown_once.iter().map(|field| (field, Value::Null)).collect())
    }

    fn key(&self) -> &str {
        self.key.as_deref().unwrap_or("id")
    }

    fn items_path(&self) -> &str {
        self.item_path.as_ref().unwrap_or(&self.path).trim_end_matches('/')
    }

    fn position(&self, name: &str) -> Option<usize> {
        self.items.iter().position(|item| item.get(self.key()).is_some_and(|key| as_text(key) == name))
    }

    /// Answers a request, or gives `None` if its path is not this collection's.
    pub fn serve(&mut self, method: &str, below: &str, body: &Value, seed: u8) -> Option<Response> {
        let asked = path::without_query(below).trim_end_matches('/');
        let name = asked
            .strip_prefix(self.items_path())
            .and_then(|rest| rest.strip_prefix('/'))
            .filter(|it| !it.contains('/'));
        let name = name.map(|name| String::from_utf8_lossy(&path::decode(name)).into_owned());
        if name.is_none() && asked != self.path.trim_end_matches('/') {
            return None;
        }
        let found = name.as_deref().and_then(|name| self.position(name));
        Some(match (method, name, found) {
            ("POST" | "PUT" | "PATCH", ..) if !body.is_object() => refusal(400, "the body must be a JSON object"),
            ("GET", None, _) => self.list(below),
            ("POST", None, _) => self.create(body, seed),
            ("PUT", Some(name), None) => self.create(&json::merged(body, &json!({self.key(): name})), seed),
            (_, Some(_), None) => refusal(404, "there is no such item"),
            ("GET", _, Some(index)) => reply(200, &self.as_read(&self.items[index])),
            ("PUT" | "PATCH", _, Some(index)) => self.update(index, body, method == "PUT", seed),
            ("DELETE", _, Some(index)) => {
                self.items.remove(index);
                Response { status: 204, ..Response::default() }
            }
            _ => refusal(405, "the collection does not take this method here"),
        })
    }

    fn list(&self, below: &str) -> Response {
        let parameters = || below.split_once('?').unwrap_or_default().1.split('&').filter(|it| !it.is_empty());
        let page: usize = parameters().find_map(|it| it.strip_prefix("page=")?.parse().ok()).unwrap_or(1).max(1);
        let mut pages = self.items.chunks(self.page_size.unwrap_or(usize::MAX)).skip(page - 1);
        let mut response =
            reply(200, &pages.next().unwrap_or_default().iter().map(|item| self.as_read(item)).collect());
        response.headers.push(("x-total-count".into(), self.items.len().to_string()));
        if pages.next().is_some() {
            let others: String =
                parameters().filter(|it| !it.starts_with("page=")).map(|it| format!("{it}&")).collect();
            response.headers.push(("link".into(), format!("<{}?{others}page={}>; rel=\"next\"", self.path, page + 1)));
        }
        response
    }

    fn create(&mut self, body: &Value, seed: u8) -> Response {
        if body.get(self.key()).is_some_and(|key| self.position(&as_text(key)).is_some()) {
            return refusal(409, "an item with this key exists");
        }
        let item = json::merged(&self.made_up(seed), body);
        let mut response = reply(201, &item);
        response.headers.push(("location".into(), format!("{}/{}", self.items_path(), as_text(&item[self.key()]))));
        self.items.push(item);
        response
    }

    fn update(&mut self, index: usize, body: &Value, replaces: bool, seed: u8) -> Response {
        let mut item = self.items[index].clone();
        if replaces {
            let content = self.content_of(&item);
            json::object_mut(&mut item).retain(|field, _| field == self.key() || content.get(field).is_none());
        }
        json::merge(&mut item, body);
        if self.renew_on_update {
            let made_up = self.made_up(seed);
            self.shown_once.iter().for_each(|field| item[field] = made_up[field].clone());
        }
        self.items[index] = item.clone();
        reply(200, &if self.renew_on_update { item } else { self.as_read(&item) })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn collection(stated: Value) -> Collection {
        Collection::deserialize(stated).unwrap().at("/apps").unwrap()
    }

    fn ask(collection: &mut Collection, request: &str, body: Value) -> (u16, Value) {
        let (method, below) = request.split_once(' ').unwrap();
        let response = collection.serve(method, below, &body, 0).unwrap();
        (response.status, serde_json::from_slice(&response.body).unwrap_or_default())
    }

    #[test]
    fn a_field_is_shown_once_and_an_id_is_never_used_again() {
        let mut apps = collection(json!({"shownOnce": ["secret"], "items": [{"id": 4}]}));
        assert_eq!(
            ask(&mut apps, "POST /apps", json!({"a": 1})),
            (201, json!({"id": 6, "a": 1, "secret": "secret-6"}))
        );
        assert_eq!(ask(&mut apps, "PATCH /apps/6", json!({"b": 2})), (200, json!({"id": 6, "a": 1, "b": 2})));
        assert_eq!(ask(&mut apps, "PUT /apps/6", json!({"c": 3})), (200, json!({"id": 6, "c": 3})));
        assert_eq!(ask(&mut apps, "DELETE /apps/6", Value::Null).0, 204);
        assert_eq!(ask(&mut apps, "GET /apps/6", Value::Null).0, 404);
        assert_eq!(ask(&mut apps, "POST /apps", json!({})).1["id"], 7);
        assert_eq!(ask(&mut apps, "GET /apps", Value::Null).1, json!([{"id": 4}, {"id": 7}]));
        assert!(apps.serve("GET", "/apps/7/more", &Value::Null, 0).is_none());
    }

    #[test]
    fn a_key_is_unique_and_a_list_comes_in_pages() {
        let mut apps = collection(json!({"key": "name", "pageSize": 1, "items": [{"name": "a b"}, {"name": "c"}]}));
        assert_eq!(ask(&mut apps, "POST /apps", json!({"name": "c"})).0, 409);
        assert_eq!(ask(&mut apps, "GET /apps/a%20b", Value::Null).1["id"], 1);
        let link = |below| apps.list(below).header("link").map(str::to_owned);
        assert_eq!(
            (link("/apps?q=x").unwrap().as_str(), link("/apps?page=2")),
            ("</apps?q=x&page=2>; rel=\"next\"", None)
        );
    }
}
