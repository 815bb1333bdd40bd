//! Between the generated bindings and the [`Plugin`] trait. Public only because `export!` expands to it.

use std::marker::PhantomData;

pub use bindings::exports::tenon::operator::reconciler::Guest;
pub(crate) use bindings::tenon::operator::{cluster, plan, types};

use crate::{Outcome, Plugin, Result, decode, invalid};

#[allow(missing_docs)]
pub mod bindings {
    wit_bindgen::generate!({ world: "plugin", pub_export_macro: true, export_macro_name: "export_bindings" });
}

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

pub(crate) fn cause(reason: &str, message: impl Into<String>) -> types::Cause {
    types::Cause { reason: reason.into(), message: message.into() }
}
