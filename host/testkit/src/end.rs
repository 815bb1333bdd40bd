//! What a step comes to, in a form that can be compared between a host that crashed and one that did not.

use anyhow::Result;
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;
use tenon_core::decide::receipt;
use tenon_core::{Target, json};

use crate::stage::{self, Snapshot, Stage};

/// The objects, and the items of the collections that stand in for outside services.
pub struct End {
    objects: Snapshot,
    items: Value,
}

/// Whether the object is a receipt. If so, whether it holds a reply.
fn receipt_is_answered(target: &Target, object: &Value) -> Option<bool> {
    let is_receipt = target.resource.is_secret() && receipt::is_receipt(&object["data"]);
    is_receipt.then(|| object["data"]["state"] == BASE64_STANDARD.encode("answered"))
}

impl End {
    /// A host that lost a reply may have made an item again, or have found it with no receipt. So answered receipts are
    /// left out, and each text that a collection made up is replaced by a name for its item. A text whose item is gone
    /// stays as it is, and so shows as a difference.
    pub fn new(stage: &Stage, mut objects: Snapshot) -> Self {
        objects.retain(|target, object| receipt_is_answered(target, object) != Some(true));
        // `Ready` is False for a moment after a send, unless the host stops before it has said so.
        for object in objects.values_mut().filter(|_| !stage.program.plugin.spec.endpoints.is_empty()) {
            let conditions = object.pointer_mut("/status/conditions").and_then(Value::as_array_mut);
            conditions.into_iter().flatten().for_each(|it| drop(json::object_mut(it).remove("lastTransitionTime")));
        }
        let texts = stage.services.generated_texts();
        let renamed = |text: &str| texts.iter().fold(text.to_owned(), |text, (made, name)| text.replace(made, name));
        for (target, object) in objects.iter_mut().filter(|_| !texts.is_empty()) {
            let data = object.get_mut("data").filter(|_| target.resource.is_secret());
            for encoded in data.into_iter().flat_map(|data| json::strings_mut(data, &[])) {
                if let Some(plain) = BASE64_STANDARD.decode(&encoded).ok().and_then(|it| String::from_utf8(it).ok()) {
                    *encoded = plain;
                }
            }
            json::strings_mut(object, &[]).into_iter().for_each(|text| *text = renamed(text));
        }
        Self { objects, items: stage.services.contents() }
    }

    /// The end that the stage has come to now.
    pub async fn of(stage: &Stage) -> Result<Self> {
        Ok(Self::new(stage, stage.snapshot().await?))
    }

    /// Whether a receipt is `sending` or `unknown`.
    pub fn has_open_receipt(&self) -> bool {
        self.objects.iter().any(|(target, object)| receipt_is_answered(target, object).is_some())
    }

    /// One line for each field that differs.
    pub fn differences(&self, other: &Self) -> Vec<String> {
        let items =
            json::differences(&self.items, &other.items).into_iter().map(|path| format!("  the items of {path}"));
        stage::differences(&self.objects, &other.objects).into_iter().chain(items).collect()
    }
}
