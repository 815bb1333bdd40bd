//! Which Events a run sends: trouble, recovery from it, and the plugin's own, but none twice running.

use tenon_core::fault::clip;
use tenon_core::plan::{Cause, Event};
use tenon_core::status::Verdict;

/// The API server's limit on an Event's note.
const MAX_MESSAGE: usize = 1024;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Origin {
    /// The host's, about how a run ended.
    Verdict,
    Plugin,
}

/// What has been said about one object and still stands.
#[derive(Clone, Debug, Default)]
pub struct Announced {
    trouble: Option<Box<Event>>,
    plugins: Vec<Event>,
}

fn event(warning: bool, cause: &Cause) -> Event {
    Event { warning, cause: Cause { reason: cause.reason.clone(), message: clip(&cause.message, MAX_MESSAGE) } }
}

impl Announced {
    /// `planned` is `None` if the plan was not written, and so has nothing to say.
    pub(crate) fn due(&mut self, verdict: &Verdict, planned: Option<&[Event]>) -> Vec<(Event, Origin)> {
        let mut due = Vec::new();
        if let Some(planned) = planned {
            let planned: Vec<_> = planned.iter().map(|planned| event(planned.warning, &planned.cause)).collect();
            self.plugins.retain(|said| planned.contains(said));
            due.extend(
                planned
                    .into_iter()
                    .filter(|planned| !self.plugins.contains(planned))
                    .map(|planned| (planned, Origin::Plugin)),
            );
        }
        if verdict.is_trouble() || (verdict.is_ready() && self.trouble.is_some()) {
            let news = event(verdict.is_trouble(), &verdict.cause());
            due.extend((self.trouble.as_deref() != Some(&news)).then_some((news, Origin::Verdict)));
        }
        due
    }

    /// Notes that an Event may or may not have landed. Whichever verdict comes next is then news.
    pub(crate) fn doubt(&mut self, origin: Origin) {
        if origin == Origin::Verdict {
            self.trouble = Some(Box::new(event(true, &Cause { reason: String::new(), message: String::new() })));
        }
    }

    /// Notes an Event that was sent, by this process or an earlier one.
    pub fn note(&mut self, sent: &Event, origin: Origin) {
        let sent = event(sent.warning, &sent.cause);
        match origin {
            Origin::Verdict => self.trouble = sent.warning.then(|| Box::new(sent)),
            Origin::Plugin => self.plugins.push(sent),
        }
    }
}

#[cfg(test)]
mod tests {
    use tenon_core::Reason;
    use tenon_core::plan::Outcome;

    use super::*;

    #[test]
    fn only_trouble_and_recovery_are_announced_and_each_once() {
        let (ready, trouble) = (Verdict::Plugin(Outcome::Ready(None)), Verdict::Host(Reason::Trapped.because("x")));
        let mut announced = Announced::default();
        let mut sent = Vec::new();
        for verdict in [&ready, &trouble, &trouble, &ready, &ready, &trouble] {
            for (event, origin) in announced.due(verdict, None) {
                announced.note(&event, origin);
                sent.push(event.cause.reason);
            }
        }
        assert_eq!(sent, ["Trapped", "Reconciled", "Trapped"]);

        announced.doubt(Origin::Verdict);
        assert_eq!([&ready, &trouble].map(|verdict| announced.due(verdict, None).len()), [1, 1]);
    }
}
