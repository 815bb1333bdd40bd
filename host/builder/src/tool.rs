//! Runs a language's tools, and says how to get one that is missing or too old.

use std::process::{Command, Stdio};

use anyhow::{Context, Result, anyhow, ensure};

/// Runs a tool with its output on standard error, because standard output is for the caller's report.
pub fn run(command: &mut Command) -> Result<()> {
    let program = command.get_program().display().to_string();
    let status = command.stdin(Stdio::null()).stdout(std::io::stderr()).status();
    ensure!(status.with_context(|| format!("cannot run {program}"))?.success(), "see the errors above");
    Ok(())
}

/// A compiler or a runtime that the author has to install.
pub struct Toolchain {
    pub name: &'static str,
    /// The major and minor number of the oldest release that works.
    pub oldest: [u32; 2],
    /// Where to get it.
    pub source: &'static str,
}

impl Toolchain {
    /// Checks the version that `command` prints, and returns it.
    pub fn require(&self, command: &mut Command) -> Result<String> {
        let program = command.get_program().display().to_string();
        let output = command.stdin(Stdio::null()).stderr(Stdio::inherit()).output();
        let output = output.map_err(|error| self.refusal(&format!("`{program}` cannot be run ({error})")))?;
        let version = String::from_utf8_lossy(&output.stdout).trim().to_owned();
        ensure!(output.status.success(), self.refusal(&format!("`{program}` does not say its version")));
        ensure!(!self.is_too_old(&version), self.refusal(&format!("`{program}` is {version}")));
        Ok(version)
    }

    /// A version with no numbers, such as that of a build from source, is given a try.
    fn is_too_old(&self, version: &str) -> bool {
        let numbers = version.split(|letter: char| !letter.is_ascii_digit()).filter_map(|digits| digits.parse().ok());
        let numbers: Vec<u32> = numbers.take(2).collect();
        numbers.len() == 2 && numbers[..] < self.oldest[..]
    }

    fn refusal(&self, cause: &str) -> anyhow::Error {
        let Self { name, oldest: [major, minor], source } = self;
        anyhow!("this plugin needs {name} {major}.{minor} or later, and {cause}: get it from {source}")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn versions_are_compared_by_their_numbers() {
        let toolchain = Toolchain { name: "Go", oldest: [1, 24], source: "" };
        assert_eq!(["go1.9", "go1.23.12", "v0.99.1"].map(|it| toolchain.is_too_old(it)), [true; 3]);
        assert_eq!(["go1.24rc1", "go1.100", "v2.0.0", "devel"].map(|it| toolchain.is_too_old(it)), [false; 4]);
    }
}
