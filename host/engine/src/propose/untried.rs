//! Which deletions wait for approval, because they come of a grant that was added after the revision's trial.

use tenon_core::Target;
use tenon_core::plan::intent::{Intent, Step};
use tenon_core::spec::Access;
use tenon_core::spec::protected::RBAC;

use crate::context::Context;
use crate::record::Record;

/// Whether the run read or planned anything under a grant, or delegates, that its revision has had no trial under.
pub fn uses_untried_grant(context: &Context<'_>, intent: &Intent, record: &Record) -> bool {
    let Some(tried) = context.program.tried_rights(context.target) else { return false };
    let has_new_delegates = tried.plugin.spec.delegates != context.program.plugin.spec.delegates;
    let is_untried = |Step { target, action }: &Step| {
        !tried.allows(action.access(), target) || (has_new_delegates && target.resource.group() == RBAC)
    };
    intent.steps().any(is_untried) || !record.is_within(&tried)
}

/// A trial sees only what the grants of its time allow, so a later grant must not turn into deletions unasked.
pub fn needs_approval_to_delete(context: &Context<'_>, target: &Target, uses_untried_grant: bool) -> bool {
    let tried = context.program.tried_rights(context.target).filter(|_| !context.parent.deleting);
    tried.is_some_and(|tried| uses_untried_grant || !tried.allows(Access::Write, target))
}
