//! Says in plain words why a YAML file cannot be read. The parser's own messages are meant for Rust programmers.

use std::ops::Range;

use serde_saphyr::budget::BudgetBreach;
use serde_saphyr::granit_parser::ErrorKind;
use serde_saphyr::{Error, ExternalMessageSource, MessageFormatter, UserMessageFormatter};

/// How deep maps and lists may be nested.
pub const MAX_DEPTH: usize = 64;

/// The line and the cause of a parser's error in `text`.
pub fn of_error(error: &Error, text: &str) -> String {
    let place = error.location();
    // The parser may stumble over a no-break space only some lines later.
    let read_so_far = place.map_or(1, |place| place.line() as usize + 1);
    no_break_space(text, start_of_document(text, read_so_far - 1)..read_so_far).unwrap_or_else(|| match place {
        Some(place) => format!("line {}, column {}: {}", place.line(), place.column(), cause(error)),
        None => cause(error),
    })
}

fn cause(error: &Error) -> String {
    match error {
        Error::AliasError { error, .. } => cause(error),
        Error::NullIntoString { .. } => "the value is missing: write one, or \"\" for empty text".into(),
        Error::UnknownAnchor { .. } => {
            "no anchor has this alias's name: correct it, or quote text that starts with *".into()
        }
        Error::DuplicateMappingKey { key, .. } => {
            format!("the key {} is there twice: remove one of the two", key.as_deref().unwrap_or("here"))
        }
        _ if is_too_deep(error) => format!("maps and lists are nested more than {MAX_DEPTH} deep: flatten them"),
        Error::Budget { .. }
        | Error::AliasReplayLimitExceeded { .. }
        | Error::AliasExpansionLimitExceeded { .. }
        | Error::AliasReplayStackDepthExceeded { .. } => {
            "the file has too many documents, values or aliases: split it, or use fewer aliases".into()
        }
        other => UserMessageFormatter.format_message(other).into_owned(),
    }
}

/// The parser looks ahead through brackets, and may meet a limit of its own before ours.
fn is_too_deep(error: &Error) -> bool {
    match error {
        Error::Budget { breach, .. } => matches!(breach, BudgetBreach::Depth { .. }),
        Error::ExternalMessage { source, .. } => {
            matches!(&**source, ExternalMessageSource::Parser(error) if *error.kind() == ErrorKind::RecursionLimitExceeded)
        }
        _ => false,
    }
}

/// The index of the line that begins the document which has the line with this number.
fn start_of_document(text: &str, line: usize) -> usize {
    let separators = text.lines().take(line).enumerate().filter(|(_, line)| line.starts_with("---"));
    separators.last().map_or(0, |(index, _)| index)
}

/// Explains `cause`, which is wrong with the document that begins at the line with this number.
pub fn of_document(cause: &str, text: &str, line: usize) -> String {
    let length = text.lines().skip(line).take_while(|line| !line.starts_with("---")).count();
    no_break_space(text, line.saturating_sub(1)..line + length).unwrap_or_else(|| format!("line {line}: {cause}"))
}

/// Names the first of the lines with these indexes that has a no-break space where YAML needs a plain one, as text from a web page can.
///
/// Such a space is legal inside text, so this serves only to explain a file that has failed.
fn no_break_space(text: &str, lines: Range<usize>) -> Option<String> {
    let has_one = |line: &str| {
        let content = line.trim_start_matches([' ', '-']);
        !content.starts_with('#') && (content.starts_with('\u{a0}') || content.contains(":\u{a0}"))
    };
    let index = lines.start + text.lines().skip(lines.start).take(lines.len()).position(has_one)?;
    Some(format!(
        "line {} has a no-break space, which YAML takes for a letter: replace it with a plain space",
        index + 1
    ))
}
