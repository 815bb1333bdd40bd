//! The results of a plugin's cases, for people and for machines.

use std::path::PathBuf;
use std::time::Duration;

use serde_json::{Value, json};

/// How one case ended.
pub struct CaseResult {
    /// The name that the case gives itself.
    pub name: String,
    /// The file that contains it.
    pub file: PathBuf,
    /// How long it ran.
    pub time: Duration,
    /// Why it failed, or `None` if it passed.
    pub failure: Option<String>,
}

impl CaseResult {
    /// One line of progress: `ok` or `FAIL`, and the name.
    pub fn line(&self) -> String {
        format!("{} {}\n", if self.failure.is_none() { "ok  " } else { "FAIL" }, self.name)
    }
}

/// The results of all the cases that were run, in the order of their files.
pub struct Report(pub Vec<CaseResult>);

impl Report {
    fn failures(&self) -> impl Iterator<Item = (&CaseResult, &String)> {
        self.0.iter().filter_map(|result| Some((result, result.failure.as_ref()?)))
    }

    /// Whether no case failed.
    pub fn passed(&self) -> bool {
        self.failures().next().is_none()
    }

    /// Each failure in full, and the counts.
    pub fn summary(&self) -> String {
        let details: String =
            self.failures().map(|(result, failure)| format!("\n{}{failure}\n", result.line())).collect();
        let failed = self.failures().count();
        format!("{details}\n{} passed, {failed} failed\n", self.0.len() - failed)
    }

    /// The report that `tenon test --output json` prints.
    pub fn json(&self) -> Value {
        let case = |result: &CaseResult| json!({"name": result.name, "file": result.file.to_string_lossy(), "passed": result.failure.is_none(), "failure": result.failure});
        json!({"passed": self.passed(), "cases": self.0.iter().map(case).collect::<Vec<_>>()})
    }

    /// The report as JUnit XML, with one test suite of this name.
    pub fn junit(&self, suite: &str) -> String {
        let case = |CaseResult { name, file, time, failure }: &CaseResult| {
            let failure =
                failure.as_ref().map(|failure| format!("<failure>{}</failure>", escape(failure))).unwrap_or_default();
            let (name, file) = (escape(name), escape(&file.to_string_lossy()));
            format!(
                "  <testcase name=\"{name}\" classname=\"{file}\" time=\"{:.3}\">{failure}</testcase>\n",
                time.as_secs_f64()
            )
        };
        let (tests, failures, cases) =
            (self.0.len(), self.failures().count(), self.0.iter().map(case).collect::<String>());
        let suite = format!("<testsuite name=\"{}\" tests=\"{tests}\" failures=\"{failures}\">", escape(suite));
        format!("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n{suite}\n{cases}</testsuite>\n")
    }
}

fn escape(text: &str) -> String {
    let printable =
        text.replace(|character: char| character.is_control() && !matches!(character, '\n' | '\t'), "\u{fffd}");
    printable.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}
