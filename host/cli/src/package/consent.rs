//! Shows a Plugin's rights, and asks whether to give them.

use std::io::IsTerminal;

use anyhow::{Result, ensure};
use tenon_core::package::rights::Right;

/// One line for each right, with its risks. `mark` comes first on each.
pub fn lines<'a>(mark: &str, rights: impl IntoIterator<Item = &'a Right>) -> String {
    let line = |right: &Right| match &right.risks[..] {
        [] => format!("{mark} {}\n", right.text),
        risks => format!("{mark} {}  [RISKY: {}]\n", right.text, risks.join("; ")),
    };
    rights.into_iter().map(line).collect()
}

/// The rights of a new Plugin, or how those of an existing one would change.
pub fn summary(name: &str, before: Option<&[Right]>, after: &[Right]) -> String {
    let Some(before) = before else { return format!("The new Plugin {name} may:\n{}", lines(" ", after)) };
    let gained = lines("+", after.iter().filter(|right| !before.contains(right)));
    let lost = lines("-", before.iter().filter(|right| !after.contains(right)));
    let kept = lines(" ", after.iter().filter(|right| before.contains(right)));
    let verdict = if gained.is_empty() && lost.is_empty() { "stay as they are" } else { "change" };
    format!("The Plugin {name} exists, and its rights {verdict}. It may:\n{kept}{gained}{lost}")
}

/// Asks on the terminal, and fails if there is none.
pub fn ask() -> Result<bool> {
    ensure!(
        std::io::stdin().is_terminal(),
        "nothing was written, since there is no terminal to ask on: to give the rights above, pass --yes"
    );
    eprint!("Go on? [y/N] ");
    let mut answer = String::new();
    std::io::stdin().read_line(&mut answer)?;
    Ok(["y", "yes"].contains(&answer.trim().to_lowercase().as_str()))
}
