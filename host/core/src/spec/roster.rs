//! The roster of a rollout in steps: which objects have moved to the candidate, and which are still to move.
//!
//! It is stored apart from the Plugin's status, which must not grow with the number of objects. The stored form is a
//! header of ten bytes (format, whether it is the last step, the step, the number of changed objects), and then ten
//! bytes for each member (id, stamp, state). Numbers are big-endian.

use std::collections::BTreeMap;

use crate::hash;

const FORMAT: u8 = 1;
const RECORD_BYTES: usize = 10;

/// Stands for an object's uid. Seven bytes of a hash keep the largest roster within one ConfigMap.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ObjectId([u8; 7]);

impl ObjectId {
    /// The id of the object with this uid.
    pub fn of(uid: &str) -> Self {
        Self(hash::prefix(uid.as_bytes()))
    }
}

/// Where an object stands in a rollout.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum MemberState {
    /// Its plan changes, and it has not moved yet.
    Waiting = 0,
    /// It has moved, and its health decides the rollout.
    Judged = 1,
    /// It has moved, but someone has edited or deleted it since, so its health says nothing of the candidate.
    Excused = 2,
    /// It has moved, and counts against `rollout.maxFailures`.
    Failed = 3,
}

/// One object in a roster.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Member {
    /// Where it stands.
    pub state: MemberState,
    /// A short hash of its desired state when it moved, by which a later edit shows.
    pub stamp: [u8; 2],
}

/// How far a rollout in steps has come. An object that is the child of another reconciled object is no member, since it
/// goes with that one.
#[derive(Clone, Debug, PartialEq)]
pub struct Roster {
    /// The present step, counted from 1. It is 0 until the first objects move.
    pub step: u32,
    /// Whether this is the last step, in which every object has moved, member or not.
    pub is_last_step: bool,
    /// How many objects the trial found to change.
    pub changed: u32,
    /// At most [`Self::MAX_MEMBERS`].
    pub members: BTreeMap<ObjectId, Member>,
}

impl Roster {
    /// Any further objects move with the last step, and are not judged.
    pub const MAX_MEMBERS: usize = 100_000;

    /// Nothing has moved yet. `changed` holds each object once.
    pub fn new(changed: &[ObjectId]) -> Self {
        let waiting = |id: &ObjectId| (*id, Member { state: MemberState::Waiting, stamp: [0; 2] });
        let members = changed.iter().take(Self::MAX_MEMBERS).map(waiting).collect();
        Self { step: 0, is_last_step: false, changed: changed.len() as u32, members }
    }

    /// Where the object stands, if it is a member.
    pub fn state(&self, id: ObjectId) -> Option<MemberState> {
        self.members.get(&id).map(|member| member.state)
    }

    /// Whether the candidate runs this object.
    pub fn has_moved(&self, id: ObjectId) -> bool {
        self.is_last_step || self.state(id).is_some_and(|state| state != MemberState::Waiting)
    }

    /// How many members are in this state.
    pub fn count(&self, state: MemberState) -> usize {
        self.members.values().filter(|member| member.state == state).count()
    }

    /// How many of the changed objects count as moved. An excused one does not, since another takes its place.
    pub fn moved(&self) -> usize {
        match self.is_last_step {
            true => self.changed as usize,
            false => self.count(MemberState::Judged) + self.count(MemberState::Failed),
        }
    }

    /// The stored form.
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = vec![FORMAT, self.is_last_step.into()];
        bytes.extend([self.step, self.changed].into_iter().flat_map(u32::to_be_bytes));
        for (ObjectId(id), Member { state, stamp }) in &self.members {
            bytes.extend(id.iter().chain(stamp).chain(&[*state as u8]));
        }
        bytes
    }

    /// Reads the stored form. Gives `None` for another format.
    pub fn from_bytes(bytes: &[u8]) -> Option<Self> {
        use MemberState::{Excused, Failed, Judged, Waiting};
        let ([[FORMAT, is_last_step, numbers @ ..], records @ ..], []) = bytes.as_chunks::<RECORD_BYTES>() else {
            return None;
        };
        let member = |[id @ .., high, low, state]: &[u8; RECORD_BYTES]| {
            let state = *[Waiting, Judged, Excused, Failed].get(usize::from(*state))?;
            Some((ObjectId(*id), Member { state, stamp: [*high, *low] }))
        };
        Some(Self {
            step: u32::from_be_bytes(*numbers.first_chunk()?),
            is_last_step: *is_last_step != 0,
            changed: u32::from_be_bytes(*numbers.last_chunk()?),
            members: records.iter().map(member).collect::<Option<_>>()?,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_stored_form_is_frozen() {
        let mut roster = Roster { step: 2, ..Roster::new(&[ObjectId::of("a")]) };
        roster.members.insert(ObjectId::of("a"), Member { state: MemberState::Failed, stamp: [0xAB, 0xCD] });
        let bytes = roster.to_bytes();
        assert_eq!(hash::hex(&bytes), "01000000000200000001ca978112ca1bbdabcd03");
        assert_eq!(Roster::from_bytes(&bytes), Some(roster));
        for damaged in [&bytes[..19], &bytes[1..11], &[]] {
            assert_eq!(Roster::from_bytes(damaged), None);
        }
    }

    #[test]
    fn the_largest_roster_fits_one_config_map() {
        let ids: Vec<_> = (0..110_000).map(|index| ObjectId::of(&index.to_string())).collect();
        let roster = Roster::new(&ids);
        assert_eq!((roster.changed, roster.members.len()), (110_000, Roster::MAX_MEMBERS));
        assert!(roster.to_bytes().len() < 1 << 20);
    }
}
