//! Writes reports and errors.

use std::io::{ErrorKind, IsTerminal, Write};

use clap::{Args, ValueEnum};
use serde_json::Value;
use tenon_core::json::text;

/// The exit status when a command could not do its job. 1 is for a job that was done and found something.
pub const ERROR: u8 = 2;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Format {
    Text,
    Json,
}

/// The `--output` flag of the commands that print a report.
#[derive(Args)]
pub struct Output {
    /// Text for people, or JSON for programs
    #[arg(short, long, value_enum, default_value = "text", value_name = "FORMAT")]
    output: Format,
}

impl Output {
    /// Whether the report is to be JSON.
    pub fn is_json(&self) -> bool {
        self.output == Format::Json
    }
}

/// Writes to standard output. Unlike `print!`, it does not panic when a reader such as `head` has gone.
pub fn print(text: impl AsRef<str>) {
    if let Some(error) = std::io::stdout()
        .write_all(text.as_ref().as_bytes())
        .err()
        .filter(|error| error.kind() != ErrorKind::BrokenPipe)
    {
        eprintln!("error: cannot write the output: {error}");
        std::process::exit(ERROR.into());
    }
}

/// Prints indented JSON and a newline.
pub fn print_json(value: &Value) {
    print(format!("{value:#}\n"));
}

/// Prints text with unified diffs in it, in colour if standard output is a terminal.
pub fn print_diff(text: &str) {
    if !std::io::stdout().is_terminal() || std::env::var_os("NO_COLOR").is_some() {
        return print(text);
    }
    for line in text.lines() {
        let colours = [("---", 1), ("+++", 1), ("@@", 36), ("-", 31), ("+", 32)];
        match colours.iter().find(|(start, _)| line.starts_with(start)) {
            Some((_, colour)) => print(format!("\x1b[{colour}m{line}\x1b[0m\n")),
            None => print(format!("{line}\n")),
        }
    }
}

/// Formats a target from a JSON report as `Kind namespace/name`.
pub fn name_of(target: &Value) -> String {
    let namespace = target["namespace"].as_str().map(|namespace| format!("{namespace}/")).unwrap_or_default();
    format!("{} {namespace}{}", text(&target["kind"]), text(&target["name"]))
}

/// Joins an error and its causes, leaving out a cause that an outer message already quotes.
pub fn error_chain(error: &anyhow::Error) -> String {
    error.chain().skip(1).map(ToString::to_string).fold(error.to_string(), |message, cause| {
        if message.contains(&cause) { message } else { format!("{message}: {cause}") }
    })
}

/// Names a request of a JSON report, such as `POST https://git.example.com/api/orgs (gitea)`.
pub fn request_line(request: &Value) -> String {
    format!("{} {} ({})", text(&request["method"]), text(&request["url"]), text(&request["endpoint"]))
}

/// Makes text from the cluster safe on one line of a terminal.
pub fn one_line(text: &str) -> String {
    text.replace(char::is_control, " ")
}

/// Prints rows in columns, as kubectl does. The last column is not padded.
pub fn print_table<const N: usize>(heading: [&str; N], rows: impl IntoIterator<Item = [String; N]>) {
    let rows = rows.into_iter().map(|row| row.map(|cell| one_line(&cell)));
    let rows: Vec<_> = [heading.map(str::to_owned)].into_iter().chain(rows).collect();
    let widest = |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or_default();
    let widths: [usize; N] = std::array::from_fn(|column| if column + 1 < N { widest(column) } else { 0 });
    for row in rows {
        let line: String = row.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}  ")).collect();
        print(format!("{}\n", line.trim_end()));
    }
}
