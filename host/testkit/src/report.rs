//! The results of a plugin's cases, for people and for machines.

use std::path::PathBuf;
use std::time::Duration;

use serde_json::{Value, json};

use crate::transcript::printable;

/// How one case ended.
#[derive(Clone)]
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

/// A case's result, with what else there is to tell of it.
#[non_exhaustive]
pub struct CaseDetails {
    /// Whether it passed.
    pub result: CaseResult,
    /// What the plugin printed, under a heading for each run.
    pub output: String,
    /// The steps that a real API server cannot play, and why.
    pub unplayed: Option<String>,
    /// Whether it failed in a step in which the plugin trapped, so that a backtrace would help.
    pub has_trapped: bool,
}

impl From<CaseResult> for CaseDetails {
    fn from(result: CaseResult) -> Self {
        Self { result, output: String::new(), unplayed: None, has_trapped: false }
    }
}

impl CaseDetails {
    /// One line of progress: `ok`, `FAIL` or `skip`, and the name.
    pub fn line(&self) -> String {
        if self.skipped().is_some() { format!("skip {}\n", self.result.name) } else { self.result.line() }
    }

    /// Takes the output of the same case under [`Project::for_debugging`](crate::Project::for_debugging), if the plugin
    /// trapped there too.
    pub fn take_backtrace(&mut self, again: Self) {
        if again.has_trapped {
            self.output = again.output;
        }
    }

    /// The failure, followed by the plugin's output.
    fn failure_in_full(&self) -> Option<String> {
        let failure = self.result.failure.as_deref()?.trim_end();
        Some(match self.output.trim_end() {
            "" => failure.into(),
            output => format!("{failure}\n\nThe plugin printed:\n{output}"),
        })
    }

    /// Why the case was not played to its end, unless it had failed by then.
    fn skipped(&self) -> Option<&String> {
        self.unplayed.as_ref().filter(|_| self.result.failure.is_none())
    }

    fn junit(&self) -> String {
        let CaseResult { name, file, time, .. } = &self.result;
        let parts = [
            ("failure", self.failure_in_full()),
            ("skipped", self.skipped().cloned()),
            ("system-out", Some(self.output.clone()).filter(|output| !output.is_empty())),
        ];
        let elements = parts.map(|(tag, text)| text.map(|text| format!("<{tag}>{}</{tag}>", escape(&text))));
        let (name, file, seconds) = (escape(name), escape(&file.to_string_lossy()), time.as_secs_f64());
        let content: String = elements.into_iter().flatten().collect();
        format!("  <testcase name=\"{name}\" classname=\"{file}\" time=\"{seconds:.3}\">{content}</testcase>\n")
    }
}

/// The details of all the cases that were run.
pub struct DetailedReport(pub Vec<CaseDetails>);

impl DetailedReport {
    /// The numbers of cases that failed, and that were skipped.
    fn counts(&self) -> (usize, usize) {
        let failed = self.0.iter().filter(|case| case.result.failure.is_some());
        (failed.count(), self.0.iter().filter_map(CaseDetails::skipped).count())
    }

    /// Whether no case failed.
    pub fn passed(&self) -> bool {
        self.counts().0 == 0
    }

    /// Each failure in full, the steps that were not played, and the counts.
    pub fn summary(&self) -> String {
        let details = self.0.iter().filter_map(|case| {
            let parts: Vec<_> = case.failure_in_full().into_iter().chain(case.unplayed.clone()).collect();
            (!parts.is_empty()).then(|| format!("\n{}{}\n", case.line(), parts.join("\n")))
        });
        let (failed, skipped) = self.counts();
        let rest = if skipped == 0 { String::new() } else { format!(", {skipped} not played to the end") };
        format!("{}\n{} passed, {failed} failed{rest}\n", details.collect::<String>(), self.0.len() - failed - skipped)
    }

    /// The report that `tenon test --output json` prints.
    pub fn json(&self) -> Value {
        let case = |CaseDetails { result, output, unplayed, .. }: &CaseDetails| {
            json!({
                "name": result.name,
                "file": result.file.to_string_lossy(),
                "passed": result.failure.is_none(),
                "failure": result.failure,
                "output": output,
                "unplayed": unplayed,
            })
        };
        json!({"passed": self.passed(), "cases": self.0.iter().map(case).collect::<Vec<_>>()})
    }

    /// The report as JUnit XML, with one test suite of this name.
    pub fn junit(&self, suite: &str) -> String {
        let (suite, tests, (failed, skipped)) = (escape(suite), self.0.len(), self.counts());
        let opening = format!(r#"<testsuite name="{suite}" tests="{tests}" failures="{failed}" skipped="{skipped}">"#);
        let cases: String = self.0.iter().map(CaseDetails::junit).collect();
        format!("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n{opening}\n{cases}</testsuite>\n")
    }
}

/// The results of all the cases that were run, in the order of their files. A failure ends with the plugin's output.
pub struct Report(pub Vec<CaseResult>);

impl From<DetailedReport> for Report {
    fn from(report: DetailedReport) -> Self {
        Self(report.0.into_iter().map(|case| CaseResult { failure: case.failure_in_full(), ..case.result }).collect())
    }
}

impl Report {
    fn detailed(&self) -> DetailedReport {
        DetailedReport(self.0.iter().cloned().map(CaseDetails::from).collect())
    }

    /// Whether no case failed.
    pub fn passed(&self) -> bool {
        self.detailed().passed()
    }

    /// Each failure in full, and the counts.
    pub fn summary(&self) -> String {
        self.detailed().summary()
    }

    /// The report as JSON.
    pub fn json(&self) -> Value {
        self.detailed().json()
    }

    /// The report as JUnit XML, with one test suite of this name.
    pub fn junit(&self, suite: &str) -> String {
        self.detailed().junit(suite)
    }
}

fn escape(text: &str) -> String {
    printable(text).replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}
