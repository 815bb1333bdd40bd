//! The connections to the API server, with credentials that are fetched again once the server rejects them.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use http::header::AUTHORIZATION;
use http::{HeaderValue, Request, Response};
use kube::Config;
use kube::client::{AuthError, Body};
use parking_lot::Mutex;
use tenon_core::{ApiError, ErrorKind};
use tokio::time::Instant;

/// The kubelet replaces a pod's token long before it expires, so this is often enough.
const TOKEN_FILE_READ_EVERY: Duration = Duration::from_secs(60);

/// A connection pool and its credentials.
pub struct Transport {
    http: Mutex<kube::Client>,
    credentials: Credentials,
    proxy: Option<String>,
    generation: AtomicU64,
    /// Many requests are rejected at once, and one of them renews for all.
    renewing: tokio::sync::Mutex<()>,
}

enum Credentials {
    Fixed,
    /// kube would send the file's final newline too, so the file is read here.
    File(Mutex<TokenFile>),
    /// kube runs an exec plugin again only when its token expires, or for a new client.
    Exec(Box<Config>),
}

impl Transport {
    /// The current runtime serves its connections.
    pub fn new(config: &Config) -> Result<Self, Box<kube::Error>> {
        let mut config = config.clone();
        let credentials = match config.auth_info.token_file.take().map(PathBuf::from) {
            Some(path) => match read_token(&path) {
                Ok(header) => {
                    config.auth_info.token = None;
                    config.auth_info.exec = None;
                    Credentials::File(TokenFile { path, header, read_at: Instant::now() }.into())
                }
                Err(_) if config.auth_info.token.is_some() => Credentials::Fixed,
                Err(error) => return Err(kube::Error::Auth(AuthError::ReadTokenFile(error, path)).into()),
            },
            None if config.auth_info.exec.is_some() => Credentials::Exec(config.clone().into()),
            None => Credentials::Fixed,
        };
        let address = config.proxy_url.as_ref().and_then(|url| url.authority()?.as_str().rsplit('@').next());
        let proxy = address.map(String::from);
        Ok(Self { credentials, proxy, ..kube::Client::try_from(config)?.into() })
    }

    /// The host and port of the proxy, if there is one.
    pub fn proxy(&self) -> Option<&str> {
        self.proxy.as_deref()
    }

    /// Sends the request with the current credentials.
    pub async fn send(&self, mut request: Request<Body>) -> Result<Response<Body>, kube::Error> {
        if let Credentials::File(file) = &self.credentials {
            request.headers_mut().insert(AUTHORIZATION, file.lock().header());
        }
        let http = self.http.lock().clone();
        http.send(request).await
    }

    /// How often the credentials have been renewed.
    pub fn generation(&self) -> u64 {
        self.generation.load(Ordering::SeqCst)
    }

    /// Replaces the credentials of the generation that was rejected. Returns whether another try could succeed.
    pub async fn renew(&self, rejected: u64) -> Result<bool, ApiError> {
        let _turn = self.renewing.lock().await;
        if self.generation() != rejected {
            return Ok(true);
        }
        match &self.credentials {
            Credentials::Fixed => return Ok(false),
            Credentials::File(file) => file.lock().read_again(),
            Credentials::Exec(config) => {
                let config = Config::clone(config);
                let making = tokio::task::spawn_blocking(|| kube::Client::try_from(config).ok());
                // kube's error quotes what the plugin printed, which may be a token, and this one can reach a status.
                let message = "the API server rejects these credentials, and the kubeconfig's exec plugin gives no new ones: log in again";
                let http =
                    making.await.ok().flatten().ok_or_else(|| ApiError::new(ErrorKind::Unauthorized, message))?;
                *self.http.lock() = http;
            }
        }
        self.generation.fetch_add(1, Ordering::SeqCst);
        Ok(true)
    }
}

impl From<kube::Client> for Transport {
    fn from(http: kube::Client) -> Self {
        Self {
            http: http.into(),
            credentials: Credentials::Fixed,
            proxy: None,
            generation: AtomicU64::new(0),
            renewing: ().into(),
        }
    }
}

struct TokenFile {
    path: PathBuf,
    header: HeaderValue,
    read_at: Instant,
}

impl TokenFile {
    fn header(&mut self) -> HeaderValue {
        if self.read_at.elapsed() >= TOKEN_FILE_READ_EVERY {
            self.read_again();
        }
        self.header.clone()
    }

    /// Keeps the last token if the file has gone, or is just being rewritten.
    fn read_again(&mut self) {
        self.read_at = Instant::now();
        if let Ok(header) = read_token(&self.path) {
            self.header = header;
        }
    }
}

fn read_token(path: &Path) -> io::Result<HeaderValue> {
    let text = std::fs::read_to_string(path)?;
    let header = HeaderValue::try_from(format!("Bearer {}", text.trim())).ok().filter(|_| !text.trim().is_empty());
    let mut header = header.ok_or_else(|| io::Error::other("it must hold one token, on one line"))?;
    header.set_sensitive(true);
    Ok(header)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_token_file_is_read_again_each_minute_and_outlasts_its_removal() {
        let path = tempfile::NamedTempFile::new().unwrap().into_temp_path();
        std::fs::write(&path, "first\n").unwrap();
        let header = read_token(&path).unwrap();
        let mut file = TokenFile { path: path.to_path_buf(), header, read_at: Instant::now() };
        std::fs::write(&path, " second\r\n").unwrap();
        assert_eq!(file.header(), "Bearer first");
        tokio::time::sleep(TOKEN_FILE_READ_EVERY).await;
        assert_eq!(file.header(), "Bearer second");
        drop(path);
        tokio::time::sleep(TOKEN_FILE_READ_EVERY).await;
        assert_eq!(file.header(), "Bearer second");
    }
}
