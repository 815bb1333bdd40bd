//! Orders a plan so that each binding is written after its prerequisites: the Role and ServiceAccounts that it names.

use std::collections::HashMap;

use crate::Fault;
use crate::plan::content::invalid;
use crate::plan::delegation::Prerequisites;
use crate::plan::step::CheckedEntry;

/// Where an entry is to be written, relative to the entry that the plugin planned at `index`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Position {
    index: usize,
    is_just_after: bool,
}

/// Moves each binding that comes too early to just after the last of its prerequisites, but never across a barrier.
pub fn put_bindings_in_order(entries: &mut Vec<CheckedEntry>, prerequisites: &Prerequisites) -> Result<(), Fault> {
    if prerequisites.is_empty() {
        return Ok(());
    }
    // An entry's stage is the number of barriers before it.
    let (mut planned, mut stage) = (HashMap::new(), 0);
    for (index, entry) in entries.iter().enumerate() {
        match entry {
            CheckedEntry::Object(step) => drop(planned.insert(&step.target, (stage, index))),
            CheckedEntry::Barrier => stage += 1,
            CheckedEntry::Send(_) | CheckedEntry::Owner(_) => {}
        }
    }
    let mut positions: Vec<_> = (0..entries.len()).map(|index| Position { index, is_just_after: false }).collect();
    for (binding, needed) in prerequisites {
        let (stage, index) = planned[binding];
        for target in needed {
            let (its_stage, its_index) = planned[target];
            if its_stage > stage {
                return Err(invalid(format!("{binding} needs {target}, which is behind a barrier: apply that first")));
            }
            positions[index] = positions[index].max(Position { index: its_index, is_just_after: true });
        }
    }
    let mut sorted: Vec<_> = positions.into_iter().zip(std::mem::take(entries)).collect();
    sorted.sort_by_key(|(position, _)| *position);
    entries.extend(sorted.into_iter().map(|(_, entry)| entry));
    Ok(())
}
