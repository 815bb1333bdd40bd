//! Runs Formance's auth server for a stack: configuration, database, migration, Deployment and gateway entry.
//!
//! `auth` holds the order of a pass, and `database` and `auth_client` reconcile the other two kinds. The other modules
//! do one job each.

mod auth;
mod auth_client;
mod clients;
mod configuration;
mod database;
mod environment;
mod extras;
mod finalizers;
mod gateway;
mod grants;
mod ignored;
mod kinds;
mod licence;
mod migration;
mod naming;
mod options;
mod postgres;
mod references;
mod secrets;
mod server;
mod settings;
mod signing_key;
mod site;
mod takeover;
mod uri;
mod values;
mod version;
mod warnings;
mod workload;

use serde::Deserialize;
use tenon_sdk::prelude::*;

#[derive(Deserialize)]
#[serde(tag = "kind")]
enum Subject {
    Auth(Box<kinds::Auth>),
    AuthClient(Box<kinds::AuthClient>),
    Database(Box<kinds::Database>),
}

struct AuthModule;

impl Plugin for AuthModule {
    type Object = Subject;
    type Config = grants::Config;

    fn reconcile(subject: Subject, config: grants::Config) -> Result<Outcome> {
        // Serde has used `kind` up as the tag, and the annotations on a child name its parent's kind.
        match subject {
            Subject::Auth(mut auth) => {
                auth.kind = kinds::AUTH.kind().into();
                auth::reconcile(&auth, config)
            }
            Subject::AuthClient(mut client) => {
                client.kind = kinds::AUTH_CLIENT.kind().into();
                auth_client::reconcile(&client)
            }
            Subject::Database(database) => database::reconcile(&database),
        }
    }
}

tenon_sdk::export!(AuthModule);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_text_makes_a_parser_panic() {
        let pieces: Vec<_> = "postgresql://|://|v|2|0|99999999999999999999|.|-|+|rc|@|:|/|?|#|&|=|,|\"|%|%2|%ff|[|]|*| |\n|é|µs|h|m|Mi|e|secret|password"
            .split('|')
            .collect();
        let mut random = fastrand::Rng::with_seed(1);
        let mut uris = 0;
        for _ in 0..50_000 {
            let text: String = (0..random.usize(..10)).map(|_| pieces[random.usize(..pieces.len())]).collect();
            let _ = (settings::segments(&text), values::map(&text), tenon_sdk::duration::nanoseconds(&text));
            let _ =
                (values::is_quantity(&text), version::has_migrations(&text), version::reads_placeholders("", &text));
            if let Ok(server) = postgres::Server::parse(&format!("postgresql://{text}")) {
                let published = server.public_uri();
                let again = postgres::Server::parse(&published).unwrap();
                assert!(again.login.is_none() && again.public_uri() == published, "{text:?} gave {published}");
                uris += 1;
            }
        }
        assert!(uris > 1000, "only {uris} texts were URIs");
    }
}
