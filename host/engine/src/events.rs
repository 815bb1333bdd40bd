//! Which Events a run sends: trouble, recovery from it, and the plugin's own, but none twice running.

use tenon_core::decide::status::Verdict;
use tenon_core::message::clip;
use tenon_core::plan::{Cause, Event};

use crate::cluster::Origin;
use crate::context::Context;

/// The API server's limit on an Event's note.
const MAX_MESSAGE: usize = 1024;

/// The Events that were sent about one object and are still true, so that none is sent twice running.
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
    fn due(&mut self, verdict: &Verdict, planned: Option<&[Event]>) -> Vec<(Event, Origin)> {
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
    fn doubt(&mut self, origin: Origin) {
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

/// Sends at once a Warning about something that no later run could tell of.
pub async fn warn_once(context: &Context<'_>, warning: Option<Event>) {
    let Some(warning) = warning else { return };
    let (plugin, object, Cause { reason, message }) = (&context.program.plugin.name, context.target, &warning.cause);
    tracing::warn!(plugin, %object, reason, detail = message, "trouble");
    send_once(context, &warning).await;
}

/// Sends an Event about something that happens only once. A failure is only logged, since no later run would repeat it.
pub async fn send_once(context: &Context<'_>, event: &Event) {
    if let Err(error) = context.cluster().emit(context.target, &context.parent.uid, event, Origin::Plugin).await {
        tracing::warn!(plugin = context.program.plugin.name, object = %context.target, %error, "cannot send an Event");
    }
}

/// Logs and sends the Events that are news. Returns whether one failed that is worth sending again.
pub async fn announce(
    context: &Context<'_>,
    verdict: &Verdict,
    planned: Option<&[Event]>,
    announced: &mut Announced,
) -> bool {
    let mut owes_event = false;
    let (plugin, object) = (&context.program.plugin.name, context.target);
    for (event, origin) in announced.due(verdict, planned) {
        let (reason, detail) = (&event.cause.reason, &event.cause.message);
        match event.warning {
            true => tracing::warn!(plugin, %object, reason, detail, "trouble"),
            false => tracing::info!(plugin, %object, reason, detail, "news"),
        }
        match context.cluster().emit(object, &context.parent.uid, &event, origin).await {
            Err(error) if !error.is_namespace_terminating() => {
                tracing::warn!(plugin, %object, %error, "cannot send an Event");
                if error.is_outage() {
                    announced.doubt(origin);
                    owes_event = true;
                }
            }
            _ => announced.note(&event, origin),
        }
    }
    owes_event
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
