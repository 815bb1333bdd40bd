//! A PostgreSQL server as a URI names it, and the variables that lead a pod to one database there.

use tenon_sdk::names;

use crate::environment::Environment;
use crate::options::Options;
use crate::secrets::SecretValue;
use crate::uri::{self, Login, Uri};

pub struct Server {
    /// Its query holds just the parameters that are for PostgreSQL.
    uri: Uri,
    disables_ssl: bool,
    pub login: Option<Login>,
    /// The Secret that holds the login. There is none beside a `login`.
    pub secret: Option<String>,
    /// Whether that Secret's values are escaped for a URI already, if the URI says.
    pub secret_is_escaped: Option<bool>,
}

impl Server {
    pub fn parse(text: &str) -> Result<Self, String> {
        let mut uri = Uri::parse(text)?;
        if !["postgresql", "postgres"].contains(&uri.scheme.as_str()) {
            return Err("the scheme is not PostgreSQL's: start the URI with postgresql://".into());
        }
        // Every parameter that stays is published, so none may be a secret.
        if uri.take("sslpassword").is_some() {
            return Err("sslpassword would be shown in the pod's spec: take it out".into());
        }
        let mut login = uri.login.take();
        if let Some(username) = uri.take("user") {
            login.get_or_insert_default().username = username;
        }
        if let Some(password) = uri.take("password") {
            login.get_or_insert_default().password = password;
        }
        if login.as_ref().is_some_and(|login| login.username.is_empty()) {
            return Err("the user's name is empty: write the URI as postgresql://USER:PASSWORD@HOST".into());
        }
        let secret = uri.take("secret").filter(|name| !name.is_empty() && login.is_none());
        if secret.as_deref().is_some_and(|name| !names::is_object_name(name)) {
            return Err("?secret= is not a Secret's name: name one in the stack's namespace".into());
        }
        let encoding = uri.take("secretCredentialsEncoding").filter(|text| secret.is_some() && !text.is_empty());
        let secret_is_escaped = match (uri.take("secretIsEscaped").filter(|_| secret.is_some()), encoding.as_deref()) {
            (Some(text), _) => Some(text.parse().map_err(|_| "secretIsEscaped is malformed: write true or false")?),
            (None, Some("urlEncoded")) => Some(true),
            (None, Some("raw")) => Some(false),
            (None, Some(_)) => return Err("secretCredentialsEncoding is malformed: write raw or urlEncoded".into()),
            (None, None) => None,
        };
        // Formance's operator drops it too. PostgreSQL would refuse the connection for it.
        uri.take("awsRole");
        // As the path is, since the Database names the database.
        uri.take("dbname");
        let disables_ssl = uri.take_flag("disableSSLMode");
        if disables_ssl {
            uri.take("sslmode");
        }
        Ok(Self { uri, disables_ssl, login, secret, secret_is_escaped })
    }

    /// The same for every way to write one host and port.
    pub fn address(&self) -> String {
        format!("{}:{}", self.uri.bracket(&self.uri.host.to_ascii_lowercase()), self.uri.port.unwrap_or(5432))
    }

    /// The URI without the login.
    pub fn public_uri(&self) -> String {
        let own = [
            self.disables_ssl.then_some(("disableSSLMode", "true")),
            self.secret.as_deref().map(|it| ("secret", it)),
            self.secret_is_escaped.map(|it| ("secretIsEscaped", if it { "true" } else { "false" })),
        ];
        let query = uri::encode_query(self.parameters().chain(own.into_iter().flatten()));
        let port = self.uri.port.map(|port| format!(":{port}")).unwrap_or_default();
        format!("postgresql://{}{port}{query}", self.uri.bracket(&self.uri.host))
    }

    fn parameters(&self) -> impl Iterator<Item = (&str, &str)> {
        self.uri.query.iter().map(|(key, value)| (key.as_str(), value.as_str()))
    }
}

pub struct Connection {
    pub server: Server,
    pub database: String,
    /// The user's name and the password.
    pub credentials: Option<[SecretValue; 2]>,
}

impl Connection {
    /// Where the data is.
    pub fn target(&self) -> String {
        format!("{}/{}", self.server.address(), self.database)
    }

    pub fn add_to(&self, environment: &mut Environment, options: &Options) {
        let Self { server, database, credentials } = self;
        environment.text("POSTGRES_HOST", &server.uri.host);
        environment.text("POSTGRES_PORT", &server.uri.port_text());
        environment.text("POSTGRES_DATABASE", database);
        let mut login = "";
        if let Some([username, password]) = credentials {
            environment.secret("POSTGRES_USERNAME", username);
            environment.secret("POSTGRES_PASSWORD", password);
            // The kubelet pastes values as they are, so the URI needs escaped copies.
            let encode = if server.secret_is_escaped == Some(true) { uri::encode_again } else { uri::encode };
            environment.secret("POSTGRES_URL_ENCODED_USERNAME", &SecretValue::inline(encode(&username.text)));
            environment.secret("POSTGRES_URL_ENCODED_PASSWORD", &SecretValue::inline(encode(&password.text)));
            login = "$(POSTGRES_URL_ENCODED_USERNAME):$(POSTGRES_URL_ENCODED_PASSWORD)@";
        }
        let host = server.uri.bracket("$(POSTGRES_HOST)");
        environment.template("POSTGRES_NO_DATABASE_URI", &format!("postgresql://{login}{host}:$(POSTGRES_PORT)"));
        if options.service_account.is_some() {
            environment.text("POSTGRES_AWS_ENABLE_IAM", "true");
        }
        let escaped = uri::encode(database);
        let path = if escaped == *database { "$(POSTGRES_DATABASE)" } else { &escaped };
        let query = uri::encode_query(server.parameters().chain(server.disables_ssl.then_some(("sslmode", "disable"))));
        environment.template("POSTGRES_URI", &format!("$(POSTGRES_NO_DATABASE_URI)/{path}{query}"));
        for (variable, value) in &options.pool {
            environment.text(variable, value);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_public_uri_has_no_login_wherever_it_was_written() {
        for text in ["postgres://me:pw@db/x?sslmode=require", "postgresql://db?user=me&sslmode=require&password=pw"] {
            let server = Server::parse(text).unwrap();
            assert_eq!(server.public_uri(), "postgresql://db?sslmode=require");
            assert_eq!(server.login.unwrap().password, "pw");
        }
    }

    #[test]
    fn the_default_port_and_the_case_of_a_host_make_no_other_server() {
        let address = |text| Server::parse(text).unwrap().address();
        assert_eq!(address("postgresql://DB"), address("postgresql://db:5432"));
        assert_ne!(address("postgresql://db"), address("postgresql://db:5433"));
    }

    #[test]
    fn what_cannot_work_is_refused() {
        for text in ["mysql://db", "postgresql://:pw@db", "postgresql://db?secret=A/b", "postgresql://db?sslpassword=x"]
        {
            assert!(Server::parse(text).is_err(), "{text}");
        }
    }
}
