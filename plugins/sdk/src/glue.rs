//! Connects the generated bindings to the [`Plugin`] trait. It is public only because `export!` expands to it.

use std::marker::PhantomData;

pub use bindings::exports::tenon::operator::reconciler::Guest;

pub use crate::wit::bindings;
use crate::wit::types;
use crate::{Outcome, Plugin, Result, decode, invalid};

/// Gives a [`Plugin`] the exports that the host calls.
pub struct Exported<P>(PhantomData<P>);

impl<P: Plugin> Guest for Exported<P> {
    fn reconcile(object: String, config: String) -> types::Outcome {
        call::<P>(P::reconcile, &object, &config).map_or_else(|error| error.0, |outcome| outcome.0)
    }

    fn finalize(object: String, config: String) -> types::Outcome {
        call::<P>(P::finalize, &object, &config).map_or_else(|error| error.0, |outcome| outcome.0)
    }
}

fn call<P: Plugin>(export: fn(P::Object, P::Config) -> Result<Outcome>, object: &str, config: &str) -> Result<Outcome> {
    let config = decode::json(config)
        .map_err(|cause| invalid("InvalidConfig", format!("mend the Plugin's spec.config: {cause}")))?;
    export(decode::json(object).map_err(|cause| invalid("InvalidSpec", cause))?, config)
}
