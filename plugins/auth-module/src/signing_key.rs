//! The key that signs tokens. Without one the server would use a key from its public source, so there always is one.

use rsa::pkcs1::{EncodeRsaPrivateKey, LineEnding};
use tenon_sdk::plan::Options;
use tenon_sdk::prelude::*;
use tenon_sdk::secret::Missing;

use crate::naming::SIGNING_KEY_SECRET as SECRET;
use crate::references::References;
use crate::secrets::{self, SecretValue, Source};
use crate::site::Site;
use crate::warnings;

const KEY: &str = "signing-key";

/// The given key, or else the one that is generated once.
pub fn resolve(references: &References, given: Option<&Source>) -> Result<SecretValue> {
    let key = match given.map(|source| source.read(references)).transpose()?.flatten() {
        Some(key) => key,
        None => generated(references.site)?,
    };
    if !key.text.contains("-----BEGIN RSA PRIVATE KEY-----") {
        let advice = "convert it with `openssl rsa -traditional`";
        warnings::emit(
            "UnusualSigningKey",
            format!("the signing key is not the PKCS#1 PEM that the server reads: {advice}"),
        );
    }
    Ok(key)
}

fn generated(site: &Site) -> Result<SecretValue> {
    match SecretValue::find(site, SECRET, KEY)? {
        Ok(key) => {
            plan::keep(&site.object(&Kind::SECRET, SECRET));
            Ok(key)
        }
        Err(Missing::Secret { .. }) => {
            let pem = generate().map_err(|error| failed("NoSigningKey", format!("cannot make a key: {error}")))?;
            plan::apply_with(&site.secret(SECRET, [(KEY, &pem)]), Options::new().retain())?;
            plan::barrier();
            Ok(SecretValue::at(SECRET, KEY, pem))
        }
        Err(missing) => Err(secrets::wait_for("the signing key", &missing)),
    }
}

fn generate() -> rsa::Result<String> {
    Ok(rsa::PrivateKey::new(&mut getrandom::SysRng, 2048)?.to_pkcs1_pem(LineEnding::LF)?.to_string())
}
