//! A real PostgreSQL on loopback, with TLS and password login.

use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use serde_json::Value;
use tenon_core::json::text;

use crate::{Ran, repository, tools};

/// A running server, which is stopped when this is dropped.
pub struct Postgres {
    /// The port that it listens on, at 127.0.0.1.
    pub port: u16,
    /// The password of the superuser, whose name is `postgres`.
    password: String,
    programs: PathBuf,
    /// It stops the server when its input closes, which happens even if the tests are killed.
    keeper: Child,
}

impl Postgres {
    /// Starts an empty server, and installs PostgreSQL first if it is missing.
    pub fn start() -> Self {
        let programs = tools("postgresql");
        let mut command = Command::new("python3");
        command.arg(repository().join("tools/cluster/postgres.py")).arg(&programs);
        let mut keeper =
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().expect("python3 is needed for PostgreSQL");
        let mut line = String::new();
        BufReader::new(keeper.stdout.take().expect("a pipe")).read_line(&mut line).expect("a line");
        let reply: Value = serde_json::from_str(&line).expect("PostgreSQL did not start: see its message above");
        let port = serde_json::from_value(reply["port"].clone()).expect("a port");
        Self { port, password: text(&reply["password"]).into(), programs, keeper }
    }

    /// Runs a statement as the superuser, and gives its rows: one a line, with `|` between columns.
    #[track_caller]
    pub fn sql(&self, statement: &str) -> String {
        let connection = format!("host=127.0.0.1 port={} user=postgres password={}", self.port, self.password);
        self.psql(&connection, statement).ok().trim_end().into()
    }

    /// Runs `psql` with a URI or `key=value` pairs. No setting or password comes from the environment.
    pub fn psql(&self, connection_string: &str, statement: &str) -> Ran {
        let mut command = Command::new(self.programs.join("psql"));
        command.env_clear().env("HOME", &self.programs).env("PGCONNECT_TIMEOUT", "20").env("PGGSSENCMODE", "disable");
        command.args(["--no-psqlrc", "--no-password", "--quiet", "--no-align", "--tuples-only"]);
        Ran::of(command.args(["--dbname", connection_string, "--command", statement]))
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        // Waiting closes its input first.
        let _ = self.keeper.wait();
    }
}
