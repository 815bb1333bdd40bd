//! The host's reasons for an object that are no failure of its run.

use std::fmt;

use crate::plan::{Cause, Event};

/// A reason that the host gives in a condition, an Event or a command's report. A variant's name is public.
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub enum Notice {
    /// The plan is written, and the plugin gave no reason of its own.
    Reconciled,
    /// The object is not run, because someone has paused it.
    Paused,
    /// The object is being deleted, and waits for its children or for other finalizers.
    Deleting,
    /// No run of the object's latest generation has ended.
    NotRunYet,
    /// A child that the plan no longer names stays.
    NotPruned,
    /// The object is no longer selected, so its children were deleted.
    Deselected,
    /// A StatefulSet was recreated, and left claims or pods behind.
    ClaimsKept,
    /// The CRD has no place for a field of the plugin's status.
    StatusFieldDropped,
}

impl Notice {
    /// This reason with a message.
    pub fn because(self, message: impl Into<String>) -> Cause {
        Cause { reason: self.to_string(), message: message.into() }
    }

    /// A Warning with this reason.
    pub fn warning(self, message: impl Into<String>) -> Event {
        Event { warning: true, cause: self.because(message) }
    }
}

impl fmt::Display for Notice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

#[cfg(test)]
mod tests {
    use schemars::{JsonSchema, schema_for};

    use super::Notice;
    use crate::Reason;
    use crate::json::{items, text};
    use crate::spec::PluginReason;

    fn variants<T: JsonSchema>() -> Vec<String> {
        items(&schema_for!(T).to_value()["oneOf"]).iter().map(|variant| text(&variant["const"]).to_owned()).collect()
    }

    #[test]
    fn each_of_the_hosts_reasons_has_a_row_on_the_troubleshooting_page() {
        let page = include_str!("../../../../docs/troubleshooting.md");
        let of_objects = [variants::<Reason>(), variants::<Notice>()].concat();
        for (heading, reasons) in
            [("Reasons on a Plugin", variants::<PluginReason>()), ("Reasons on an object", of_objects)]
        {
            let section = page.split("\n## ").find(|section| section.starts_with(heading)).unwrap();
            assert!(reasons.len() > 20);
            for reason in reasons {
                assert!(section.contains(&format!("\n| `{reason}` |")), "{reason} has no row under \"{heading}\"");
            }
        }
    }
}
