//! The finalizers that Formance's operator leaves behind. Nothing removes them once it is stopped.

use serde::Deserialize;
use tenon_sdk::prelude::*;

use crate::{kinds, naming};

const ON_STACK: &str = "delete";
const ON_DATABASE: &str = "delete-database";

#[derive(Deserialize)]
struct Finalized {
    metadata: Finalizers,
}

#[derive(Deserialize)]
struct Finalizers {
    #[serde(default)]
    finalizers: Vec<String>,
}

/// Names each one on the Stack and its Database, with the command that removes it.
pub fn describe(stack: &str) -> Result<Vec<String>> {
    let mut found = Vec::new();
    for (target, plural, finalizer) in [
        (kinds::STACK.named(stack), "stacks", ON_STACK),
        (kinds::DATABASE.named(naming::module(stack)), "databases", ON_DATABASE),
    ] {
        let Some(index) = position(&target, finalizer)? else { continue };
        // The test keeps the command from removing another finalizer if the list has changed meanwhile.
        let path = format!("/metadata/finalizers/{index}");
        let patch = json!([{"op": "test", "path": path, "value": finalizer}, {"op": "remove", "path": path}]);
        found.push(format!(
            "{target} cannot go while it has the finalizer {finalizer:?} of Formance's operator: if that operator is \
             stopped, run `kubectl patch {plural}.formance.com {} --type=json -p '{patch}'`",
            target.name()
        ));
    }
    Ok(found)
}

pub fn is_on_database(database: &str) -> Result<bool> {
    Ok(position(&kinds::DATABASE.named(database), ON_DATABASE)?.is_some())
}

fn position(target: &Ref, finalizer: &str) -> Result<Option<usize>> {
    let object = cluster::get::<Finalized>(target)?;
    Ok(object.and_then(|object| object.metadata.finalizers.iter().position(|name| name == finalizer)))
}
