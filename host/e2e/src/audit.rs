//! Follows the audit log, for tests that ask about the host's writes too often to read all of it each time.

use std::fs::File;
use std::io::{BufRead, BufReader, Read, Seek, SeekFrom};

use serde_json::Value;

use crate::World;

/// A position in the audit log, from which one world's writes can be read.
pub struct AuditTail {
    log: BufReader<File>,
    user: String,
}

impl World {
    /// The audit log since this world began. Its first and last line may be cut.
    pub(crate) fn audit_text(&self) -> String {
        let (mut log, mut bytes) = (File::open(&self.plane.audit_log).expect("the audit log"), Vec::new());
        log.seek(SeekFrom::Start(self.audit_start)).and_then(|_| log.read_to_end(&mut bytes)).expect("its text");
        String::from_utf8_lossy(&bytes).into_owned()
    }

    /// Starts to follow the audit log at its present end.
    pub fn audit_tail(&self) -> AuditTail {
        let mut log = File::open(&self.plane.audit_log).expect("the audit log");
        log.seek(SeekFrom::End(0)).expect("the end of the audit log");
        AuditTail { log: BufReader::new(log), user: format!("\"system:serviceaccount:{}:tenon\"", self.name) }
    }
}

impl AuditTail {
    /// The writes that the world's hosts have sent since, each as `verb URL`. Dry runs are not writes.
    pub fn writes(self) -> Vec<String> {
        let lines = self.log.lines().map_while(Result::ok).filter(|line| line.contains(&self.user));
        // The first and the last line may be cut, since other tests write to the log all the time.
        let entries = lines.filter_map(|line| serde_json::from_str::<Value>(&line).ok());
        let write = |entry: Value| {
            let (verb, url) = (entry["verb"].as_str()?, entry["requestURI"].as_str()?);
            let is_write = !["get", "list", "watch"].contains(&verb) && !url.contains("dryRun=");
            is_write.then(|| format!("{verb} {url}"))
        };
        entries.filter_map(write).collect()
    }
}
