//! What a plugin printed during one case.

use std::collections::VecDeque;

/// Past this, the earliest output is dropped.
const MAX_BYTES: usize = 1 << 20;

/// The output of a case's runs, in order, each under a heading that names its step and its object.
#[derive(Default)]
pub struct Transcript {
    blocks: VecDeque<String>,
    bytes: usize,
    dropped: usize,
}

impl Transcript {
    /// Adds the output of one run.
    pub fn add(&mut self, heading: &str, output: &str) {
        let indented: String = output.trim_matches('\n').lines().map(|line| format!("  {line}\n")).collect();
        let block = format!("{heading}:\n{}", printable(&indented));
        self.bytes += block.len();
        self.blocks.push_back(block);
        while self.bytes > MAX_BYTES
            && let Some(earliest) = self.blocks.pop_front()
        {
            self.bytes -= earliest.len();
            self.dropped += 1;
        }
    }

    /// All of it, or an empty text if the plugin printed nothing.
    pub fn text(&self) -> String {
        let note = (self.dropped > 0).then(|| format!("(the output of {} earlier runs is left out)\n", self.dropped));
        note.iter().chain(&self.blocks).map(String::as_str).collect()
    }
}

/// Replaces the control characters, which a terminal would obey and XML does not allow.
pub fn printable(text: &str) -> String {
    let is_special = |letter: char| {
        (letter.is_control() && !matches!(letter, '\n' | '\t')) || matches!(letter, '\u{fffe}' | '\u{ffff}')
    };
    text.replace(is_special, "\u{fffd}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_latest_output_is_kept_and_cannot_drive_a_terminal() {
        let mut transcript = Transcript::default();
        (0..20).for_each(|_| transcript.add("earlier", &"x".repeat(64 << 10)));
        transcript.add("last", "\x1b[2Jdone");
        let text = transcript.text();
        assert!(text.starts_with("(the output of 5 earlier runs is left out)\n") && text.len() < MAX_BYTES);
        assert!(text.ends_with("last:\n  \u{fffd}[2Jdone\n"));
    }
}
