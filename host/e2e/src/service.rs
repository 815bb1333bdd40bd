//! An HTTP server on loopback that does whatever a test's closure says, and a client for real servers.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Instant;

use serde_json::Value;

/// One request that a [`Service`] got.
#[derive(Clone, Debug)]
pub struct Seen {
    /// The method and the target, such as `GET /a?b`.
    pub line: String,
    /// By their names in lower case.
    pub headers: BTreeMap<String, String>,
    /// The body, as text.
    pub body: String,
    /// When it arrived.
    pub at: Instant,
}

/// A running server, which stops taking connections when this is dropped.
pub struct Service {
    /// Its port on 127.0.0.1.
    pub port: u16,
    seen: Arc<Mutex<Vec<Seen>>>,
    is_stopped: Arc<AtomicBool>,
}

/// The text of a whole reply.
pub fn reply(status: u16, headers: &[&str], body: impl ToString) -> Option<String> {
    let (headers, body) = (headers.iter().map(|header| format!("{header}\r\n")).collect::<String>(), body.to_string());
    Some(format!("HTTP/1.1 {status} Status\r\nContent-Length: {}\r\n{headers}\r\n{body}", body.len()))
}

impl Service {
    /// `answer` gives the text of the reply, or `None` to close the connection. It may also write to that itself.
    pub fn start(answer: impl Fn(&Seen, &mut TcpStream) -> Option<String> + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").expect("a free port");
        let port = listener.local_addr().expect("its address").port();
        let service = Self { port, seen: Arc::default(), is_stopped: Arc::default() };
        let (answer, seen, is_stopped) = (Arc::new(answer), service.seen.clone(), service.is_stopped.clone());
        std::thread::spawn(move || {
            for mut stream in listener.incoming().flatten().take_while(|_| !is_stopped.load(Ordering::SeqCst)) {
                let (answer, seen) = (answer.clone(), seen.clone());
                std::thread::spawn(move || {
                    let mut reader = BufReader::new(stream.try_clone().ok()?);
                    loop {
                        let request = read_request(&mut reader)?;
                        seen.lock().ok()?.push(request.clone());
                        if answer(&request, &mut stream).is_none_or(|text| stream.write_all(text.as_bytes()).is_err()) {
                            return Some(());
                        }
                    }
                });
            }
        });
        service
    }

    /// Such as `http://127.0.0.1:4321`.
    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}", self.port)
    }

    /// The requests so far whose line starts with `start`.
    pub fn seen(&self, start: &str) -> Vec<Seen> {
        self.seen.lock().expect("no panic").iter().filter(|seen| seen.line.starts_with(start)).cloned().collect()
    }

    /// The line of each request so far.
    pub fn lines(&self) -> Vec<String> {
        self.seen("").into_iter().map(|seen| seen.line).collect()
    }
}

impl Drop for Service {
    fn drop(&mut self) {
        self.is_stopped.store(true, Ordering::SeqCst);
        let _ = TcpStream::connect(("127.0.0.1", self.port));
    }
}

fn read_request(reader: &mut BufReader<TcpStream>) -> Option<Seen> {
    let mut lines = reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty());
    let line = lines.next()?.rsplit_once(' ')?.0.to_owned();
    let header = |line: String| line.split_once(": ").map(|(name, value)| (name.to_lowercase(), value.to_owned()));
    let headers: BTreeMap<_, _> = lines.filter_map(header).collect();
    let mut body = vec![0; headers.get("content-length").map_or(Some(0), |length| length.parse().ok())?];
    reader.read_exact(&mut body).ok()?;
    Some(Seen { line, headers, body: String::from_utf8_lossy(&body).into(), at: Instant::now() })
}

/// Makes one request to a port on loopback, and returns the whole text of the reply.
pub fn exchange(port: u16, line: &str, headers: &[String], body: &str) -> std::io::Result<String> {
    let headers: String = headers.iter().map(|header| format!("{header}\r\n")).collect();
    let (mut stream, mut reply) = (TcpStream::connect(("127.0.0.1", port))?, String::new());
    write!(
        stream,
        "{line} HTTP/1.0\r\nHost: 127.0.0.1:{port}\r\nContent-Length: {}\r\n{headers}\r\n{body}",
        body.len()
    )?;
    stream.read_to_string(&mut reply).map(|_| reply)
}

/// The same with a JSON body. Returns the status and the JSON of the reply, or 0 if nothing answers.
pub fn call(port: u16, line: &str, login: &str, body: &Value) -> (u16, Value) {
    let (headers, body) =
        ([login.into(), "Content-Type: application/json".into()], (!body.is_null()).then(|| body.to_string()));
    let reply = exchange(port, line, &headers, &body.unwrap_or_default()).unwrap_or_default();
    let status = reply.split(' ').nth(1).and_then(|status| status.parse().ok()).unwrap_or(0);
    (status, reply.split_once("\r\n\r\n").and_then(|(_, body)| body.parse().ok()).unwrap_or_default())
}
