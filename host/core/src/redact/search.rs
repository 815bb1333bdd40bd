//! Finds many values in one text, in time that is linear in the text and in the values.
//!
//! The values may be tens of megabytes and the text is small, so it is the text that is indexed, as a suffix automaton.
//! Each value is then read only as far as the text contains it.

use std::ops::Range;

/// The index that stands for no state or no edge.
const NONE: u32 = u32::MAX;
/// A text that was cut short ends with these bytes.
const CUT: &[u8] = b"...";

/// A state of the automaton. It represents all substrings that end at the same set of positions in the text.
#[derive(Clone, Copy, Default)]
struct State {
    /// The length of the longest of those substrings.
    length: u32,
    /// The suffix link: the state of their longest suffix that also ends at other positions.
    suffix: u32,
    first_edge: u32,
    /// The length of the longest whole value that ends in this state.
    whole: u32,
    /// The length of the longest prefix of a value that ends in this state.
    start: u32,
}

/// A transition. The transitions out of one state form a linked list through `next`.
#[derive(Clone, Copy)]
struct Edge {
    byte: u8,
    to: u32,
    next: u32,
}

/// An index of one text, and the matches that have been found in it so far.
pub struct Search<'a> {
    text: &'a [u8],
    states: Vec<State>,
    edges: Vec<Edge>,
    /// The state of each prefix of the text.
    prefixes: Vec<u32>,
}

impl<'a> Search<'a> {
    /// Indexes the text.
    pub fn new(text: &'a [u8]) -> Self {
        let root = State { suffix: NONE, first_edge: NONE, ..State::default() };
        let mut search = Self { text, states: vec![root], edges: Vec::new(), prefixes: Vec::with_capacity(text.len()) };
        text.iter().for_each(|byte| search.extend(*byte));
        search
    }

    fn edges_of(&self, state: u32) -> impl Iterator<Item = usize> {
        let present = |edge: u32| (edge != NONE).then_some(edge as usize);
        std::iter::successors(present(self.states[state as usize].first_edge), move |at| present(self.edges[*at].next))
    }

    fn edge(&self, state: u32, byte: u8) -> Option<usize> {
        let mut at = self.states[state as usize].first_edge;
        while at != NONE && self.edges[at as usize].byte != byte {
            at = self.edges[at as usize].next;
        }
        (at != NONE).then_some(at as usize)
    }

    fn add_edge(&mut self, from: u32, byte: u8, to: u32) {
        let next = std::mem::replace(&mut self.states[from as usize].first_edge, self.edges.len() as u32);
        self.edges.push(Edge { byte, to, next });
    }

    fn add_state(&mut self, length: u32, suffix: u32) -> u32 {
        self.states.push(State { length, suffix, first_edge: NONE, ..State::default() });
        self.states.len() as u32 - 1
    }

    fn extend(&mut self, byte: u8) {
        let mut shorter = self.prefixes.last().copied().unwrap_or(0);
        let whole = self.add_state(self.prefixes.len() as u32 + 1, 0);
        self.prefixes.push(whole);
        let known = loop {
            if let Some(edge) = self.edge(shorter, byte) {
                break self.edges[edge].to;
            }
            self.add_edge(shorter, byte, whole);
            shorter = self.states[shorter as usize].suffix;
            if shorter == NONE {
                return;
            }
        };
        let length = self.states[shorter as usize].length + 1;
        if self.states[known as usize].length == length {
            self.states[whole as usize].suffix = known;
            return;
        }
        // Only the shorter substrings of `known` also end at the new position, so they get a state of their own.
        let split = self.add_state(length, self.states[known as usize].suffix);
        for Edge { byte, to, .. } in self.edges_of(known).map(|at| self.edges[at]).collect::<Vec<_>>() {
            self.add_edge(split, byte, to);
        }
        while shorter != NONE
            && let Some(edge) = self.edge(shorter, byte).filter(|edge| self.edges[*edge].to == known)
        {
            self.edges[edge].to = split;
            shorter = self.states[shorter as usize].suffix;
        }
        self.states[known as usize].suffix = split;
        self.states[whole as usize].suffix = split;
    }

    /// Records where the text contains this value, or a prefix of it.
    pub fn look_for(&mut self, value: impl Iterator<Item = u8>) {
        let (mut state, mut length) = (0, 0);
        for byte in value {
            let Some(edge) = self.edge(state, byte) else { return };
            state = self.edges[edge].to;
            length += 1;
            let reached = &mut self.states[state as usize];
            reached.start = reached.start.max(length);
        }
        let reached = &mut self.states[state as usize];
        reached.whole = reached.whole.max(length);
    }

    /// Returns the ranges that hold a value, or a prefix of one at which the text was cut short. Matches of fewer than
    /// `shortest` bytes are left out. The ranges are in order, and do not overlap.
    pub fn found(mut self, shortest: usize) -> Vec<Range<usize>> {
        let mut by_length: Vec<_> = (1..self.states.len()).collect();
        by_length.sort_by_key(|state| self.states[*state].length);
        for state in by_length {
            let suffix = self.states[self.states[state].suffix as usize];
            let state = &mut self.states[state];
            state.whole = state.whole.max(suffix.whole);
            state.start = state.start.max(suffix.start);
        }
        let mut ranges: Vec<Range<usize>> = Vec::new();
        for (end, state) in (1..).zip(&self.prefixes) {
            let State { whole, start, .. } = self.states[*state as usize];
            let is_cut = start > whole && start as usize >= shortest && self.text[end..].starts_with(CUT);
            let mut range = match is_cut {
                true => end - start as usize..end + CUT.len(),
                false if whole as usize >= shortest => end - whole as usize..end,
                false => continue,
            };
            while let Some(earlier) = ranges.pop_if(|earlier| earlier.end > range.start) {
                range = earlier.start.min(range.start)..earlier.end.max(range.end);
            }
            ranges.push(range);
        }
        ranges
    }
}

#[cfg(test)]
mod tests {
    use rand::rngs::StdRng;
    use rand::{RngExt, SeedableRng};

    use super::*;

    #[test]
    fn it_covers_just_what_a_search_at_every_place_covers() {
        let mut random = StdRng::seed_from_u64(1);
        let mut word =
            |longest| (0..random.random_range(0..longest)).map(|_| random.random_range(b'a'..=b'c')).collect();
        for _ in 0..2000 {
            let (text, values): (Vec<u8>, [Vec<u8>; 3]) = (word(40), [word(4), word(6), word(8)]);
            let mut search = Search::new(&text);
            values.iter().for_each(|value| search.look_for(value.iter().copied()));
            let covered: Vec<_> = search.found(2).into_iter().flatten().collect();

            let covers = |value: &Vec<u8>, at: usize| {
                value.len() >= 2
                    && (at.saturating_sub(value.len() - 1)..=at).any(|from| text[from..].starts_with(value))
            };
            let expected: Vec<_> = (0..text.len()).filter(|at| values.iter().any(|value| covers(value, *at))).collect();
            assert_eq!(covered, expected, "{text:?} {values:?}");
        }
    }

    #[test]
    fn a_value_is_read_only_as_far_as_the_text_contains_it() {
        let mut endless = b"abc".iter().copied().cycle().enumerate();
        Search::new(b"abcab").look_for(endless.by_ref().map(|(_, byte)| byte));
        assert_eq!(endless.next(), Some((6, b'a')));
    }
}
