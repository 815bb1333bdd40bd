//! Another project's server, run for the length of one test.

use std::fs::File;
use std::net::TcpListener;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

/// Stops its command when its input closes, which happens even if the tests are killed.
const KEEPER: &str = r#""$@" & read -r _; kill -KILL $!; wait"#;

/// A running server, which is stopped when this is dropped. The end of its log is printed if the test is failing.
pub struct Daemon {
    log: PathBuf,
    keeper: Child,
}

/// A port on loopback that nothing uses just now.
pub fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").and_then(|free| free.local_addr()).expect("a free port").port()
}

impl Daemon {
    /// Starts the command with only the variables that it sets itself. `log` is a file that exists.
    pub fn start(command: &Command, log: PathBuf) -> Self {
        let output = File::options().append(true).open(&log).expect("the log file");
        let mut keeper = Command::new("/bin/sh");
        keeper.args(["-c", KEEPER, "keeper"]).arg(command.get_program()).args(command.get_args());
        keeper.env_clear().envs(command.get_envs().filter_map(|(name, value)| Some((name, value?))));
        keeper.stdin(Stdio::piped()).stdout(output.try_clone().expect("the log file")).stderr(output);
        Self { log, keeper: keeper.spawn().expect("a shell") }
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        // Waiting closes its input first.
        let _ = self.keeper.wait();
        if std::thread::panicking() {
            let log = std::fs::read_to_string(&self.log).unwrap_or_default();
            let lines: Vec<_> = log.lines().collect();
            eprintln!("The end of {}:\n{}", self.log.display(), lines[lines.len().saturating_sub(30)..].join("\n"));
        }
    }
}
