//! The verdict on each mix of objects.

use tenon_core::spec::PluginReason::{self, ApprovalNeeded, TrialFailed};

use super::fixtures::{Seen, comparison, objection, target};
use crate::rollout::verdict::{Findings, Objection, Scope, Terms, Verdict};

fn terms() -> Terms {
    Terms {
        plugin: "p".into(),
        revision: "r".into(),
        scope: Scope::Everything,
        max_deletes: 0,
        max_sends: 0,
        has_baseline: true,
        has_steps: false,
        earlier: None,
    }
}

fn judge(terms: Terms, objects: &[Seen]) -> Verdict {
    let mut findings = Findings::new(terms, objects.len());
    for (index, seen) in objects.iter().enumerate() {
        if !findings.are_enough() {
            findings.add(target(index), &comparison(*seen));
        }
    }
    findings.verdict()
}

fn in_short(verdict: &Verdict) -> String {
    match verdict {
        Verdict::Passed | Verdict::PassedInSteps(_) => "passed".into(),
        Verdict::Inconclusive(_) => "inconclusive".into(),
        Verdict::Objected { objection, .. } if objection.message == "no" => "stands".into(),
        Verdict::Objected { objection, .. } => objection.reason.to_string(),
    }
}

#[test]
fn a_candidate_is_judged_by_its_own_failures_and_then_by_its_deletions_and_sends() {
    use Seen::*;
    let (deletions, lenient) =
        (|| Terms { scope: Scope::Deletions, ..terms() }, || Terms { max_deletes: 1, ..terms() });
    for (terms, objects, expected) in [
        (terms(), &[][..], "passed"),
        (terms(), &[Fine, BothWait], "passed"),
        (terms(), &[Fine, Fails, Deletes], "TrialFailed"),
        (terms(), &[Deletes], "ApprovalNeeded"),
        (lenient(), &[Deletes], "passed"),
        (lenient(), &[Deletes, Deletes], "ApprovalNeeded"),
        (lenient(), &[Deletes, Sends], "ApprovalNeeded"),
        (Terms { max_sends: 1, ..terms() }, &[Sends], "passed"),
        (Terms { max_sends: 1, ..terms() }, &[Sends, Sends], "ApprovalNeeded"),
        (terms(), &[ClusterFails, Sends], "ApprovalNeeded"),
        (deletions(), &[Sends], "passed"),
        (terms(), &[ClusterFails], "inconclusive"),
        (terms(), &[Fine, Fine, ClusterFails], "inconclusive"),
        (terms(), &[Fine, Unreachable], "passed"),
        (terms(), &[Unreachable, Fine, Unreachable], "inconclusive"),
        (terms(), &[ClusterFails, Deletes], "ApprovalNeeded"),
        (terms(), &[ClusterFails, Fails], "TrialFailed"),
        (deletions(), &[Fails], "passed"),
        (deletions(), &[ClusterFails], "inconclusive"),
        (deletions(), &[Fails, Deletes], "ApprovalNeeded"),
    ] {
        assert_eq!(in_short(&judge(terms.clone(), objects)), expected, "{objects:?} under {terms:?}");
    }
}

#[test]
fn an_earlier_objection_stands_until_its_objects_are_seen_to_be_in_order() {
    use Seen::*;
    let after = |earlier| Terms { earlier: Some(earlier), ..terms() };
    let about_first = |reason: PluginReason| Objection {
        objects: Some([target(0)].into()),
        losses: Some(usize::from(reason == ApprovalNeeded)),
        ..objection("r", reason)
    };
    for (terms, objects, expected) in [
        (after(about_first(ApprovalNeeded)), [Fine, BothWait], "passed"),
        (after(about_first(ApprovalNeeded)), [BothWait, Fine], "stands"),
        (after(about_first(ApprovalNeeded)), [CandidateWaits, Fine], "stands"),
        (after(about_first(ApprovalNeeded)), [Fine, ClusterFails], "stands"),
        (Terms { max_deletes: 1, ..after(about_first(ApprovalNeeded)) }, [BothWait, Fine], "passed"),
        (after(about_first(TrialFailed)), [BothWait, Fine], "stands"),
        (after(about_first(TrialFailed)), [CandidateWaits, Fine], "passed"),
        (Terms { has_baseline: false, ..after(about_first(TrialFailed)) }, [CandidateWaits, Fine], "stands"),
        (after(objection("r", TrialFailed)), [Fine, BothWait], "stands"),
        (after(objection("another", TrialFailed)), [Fine, BothWait], "passed"),
    ] {
        assert_eq!(in_short(&judge(terms.clone(), &objects)), expected, "{objects:?} under {terms:?}");
    }
}

#[test]
fn the_message_names_a_few_objects_and_what_to_do() {
    let Verdict::Objected { objection, .. } = judge(terms(), &[Seen::Fails; 20]) else { panic!("it passed") };
    assert_eq!(
        objection.message,
        "revision r would newly fail on at least 8 of 20 objects: ConfigMap n/o0: Broken: why; ConfigMap n/o1: Broken: why; \
         ConfigMap n/o2: Broken: why; and 5 more. See it all with `tenon diff p`. To run it all the same: `tenon approve p r`"
    );
}
