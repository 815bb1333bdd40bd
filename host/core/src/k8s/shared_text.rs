//! Keeps `managedFields` in little memory. Objects that were made alike differ there only in times and in owners' uids,
//! so they share one copy of all the rest.

use std::collections::HashMap;
use std::hash::BuildHasher;
use std::sync::{Arc, LazyLock, Mutex, PoisonError, Weak};

use memchr::memmem::Finder;

/// Stands for each value that was cut out of a template. JSON text never contains this character.
const GAP: char = '\0';

/// The JSON of `managedFields`, as a shared template and this object's own values for the gaps in it.
#[derive(Clone, Debug, Default)]
pub struct SharedText {
    template: Option<Arc<Template>>,
    /// Each is followed by [`GAP`].
    values: Box<str>,
}

#[derive(Debug)]
struct Template(Box<str>);

impl SharedText {
    pub fn new(json: &str) -> Self {
        static OPENERS: LazyLock<[Finder; 2]> = LazyLock::new(|| [r#""time":""#, r#"\"uid\":\""#].map(Finder::new));
        let ends_of = |opener: &'static Finder| opener.find_iter(json.as_bytes()).map(|at| at + opener.needle().len());
        let mut starts: Vec<_> = OPENERS.iter().flat_map(ends_of).collect();
        starts.sort_unstable();

        let (mut template, mut values, mut copied) = (String::with_capacity(json.len()), Vec::new(), 0);
        for start in starts {
            let end = json[start..].find(['"', '\\']).map_or(json.len(), |length| start + length);
            template.push_str(&json[copied..start]);
            template.push(GAP);
            values.extend([&json[start..end], "\0"]);
            copied = end;
        }
        template.push_str(&json[copied..]);
        Self { template: Some(share(template)), values: values.concat().into() }
    }

    /// The JSON that it was made from. The default has none.
    pub fn text(&self) -> String {
        let Some(template) = &self.template else { return String::new() };
        let mut text = String::with_capacity(template.0.len() + self.values.len());
        for (part, value) in template.0.split(GAP).zip(self.values.split(GAP)) {
            text.extend([part, value]);
        }
        text
    }
}

/// Returns the one copy of this template. It is freed with the last object that has it.
fn share(text: String) -> Arc<Template> {
    static BY_HASH: LazyLock<Mutex<HashMap<u64, Weak<Template>>>> = LazyLock::new(Mutex::default);
    let mut templates = BY_HASH.lock().unwrap_or_else(PoisonError::into_inner);
    let hash = templates.hasher().hash_one(&text);
    if let Some(known) = templates.get(&hash).and_then(Weak::upgrade).filter(|known| *known.0 == text) {
        return known;
    }
    if templates.len() == templates.capacity() {
        templates.retain(|_, template| template.strong_count() > 0);
        // With room for as many again, these sweeps take constant time for each template.
        let in_use = templates.len();
        templates.reserve(in_use);
    }
    let template = Arc::new(Template(text.into()));
    templates.insert(hash, Arc::downgrade(&template));
    template
}

#[cfg(test)]
mod tests {
    use rand::rngs::StdRng;
    use rand::seq::IndexedRandom;
    use rand::{RngExt, SeedableRng};
    use serde_json::json;

    use super::*;

    #[test]
    fn objects_that_differ_in_times_and_owners_share_a_template_until_the_last_is_gone() {
        let of = |time: &str, uid: &str| {
            let owners = json!({format!("k:{}", json!({"uid": uid})): {}});
            SharedText::new(&json!([{"time": time, "fieldsV1": {"f:ownerReferences": owners}}]).to_string())
        };
        let both = [of("noon", "1"), of("midnight", "22")];
        let [first, second] = both.each_ref().map(|it| Arc::downgrade(it.template.as_ref().unwrap()));
        assert!(first.ptr_eq(&second));
        drop(both);
        assert!(first.upgrade().is_none());
    }

    #[test]
    fn any_text_comes_back_as_it_was() {
        let parts = [r#""time":""#, r#"\"uid\":\""#, r#"time":""#, r#""uid\":\""#, "\"", "\\", "é", "1", "{"];
        let mut random = StdRng::seed_from_u64(1);
        for _ in 0..2000 {
            let text: String = (0..random.random_range(0..9)).map(|_| *parts.choose(&mut random).unwrap()).collect();
            assert_eq!(SharedText::new(&text).text(), text);
        }
    }
}
