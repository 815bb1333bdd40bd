//! Runs a program to its end, and checks what it printed.

use std::process::Command;

/// The result of a command that has ended.
#[derive(Debug)]
pub struct Ran {
    /// Its exit status, or -1 if a signal ended it.
    pub code: i32,
    /// All that it wrote to standard output.
    pub stdout: String,
    /// All that it wrote to standard error.
    pub stderr: String,
}

impl Ran {
    /// Runs the command, and waits for its end.
    pub fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
        let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        Self { code: output.status.code().unwrap_or(-1), stdout, stderr }
    }

    /// Asserts the exit status, and that each of `words` was printed. Returns the standard output.
    #[track_caller]
    pub fn says(self, code: i32, words: &[&str]) -> String {
        let is_said = |words: &&str| self.stdout.contains(words) || self.stderr.contains(words);
        assert!(
            self.code == code && words.iter().all(is_said),
            "expected {code} and {words:?}, got {}:\n{}{}",
            self.code,
            self.stdout,
            self.stderr
        );
        self.stdout
    }

    /// Asserts that the command succeeded, and returns its standard output.
    #[track_caller]
    pub fn ok(self) -> String {
        self.says(0, &[])
    }
}
