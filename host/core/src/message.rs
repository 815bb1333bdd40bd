//! Makes untrusted text of any length safe to put in a message.

/// Cuts `text` to at most `limit` bytes. A text that was cut ends in `...`.
pub fn clip(text: &str, limit: usize) -> String {
    if text.len() <= limit {
        return text.to_owned();
    }
    format!("{}...", &text[..text.floor_char_boundary(limit.saturating_sub(3))])
}

/// Shortens, quotes and escapes untrusted text, so that it fits on one line of a message.
pub fn quote(text: &str) -> String {
    format!("{:?}", clip(text, 80))
}

/// Spells out control and invisible characters, so that a stranger's text cannot move the cursor or reorder a line.
pub fn printable(text: &str) -> String {
    let spell = |character: char| match character {
        '"' | '\'' | '\\' => character.to_string(),
        _ => character.escape_debug().to_string(),
    };
    text.chars().map(spell).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn clip_never_splits_a_character() {
        assert_eq!(clip("ééééé", 8), "éé...");
    }
}
