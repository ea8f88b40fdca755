//! Google's service accounts, which prove who they are with a JWT that they sign.

use aws_lc_rs::{
    rand::SystemRandom,
    signature::{RSA_PKCS1_SHA256, RsaKeyPair},
};
use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use rustls::pki_types::{PrivateKeyDer, pem::PemObject};
use serde::Deserialize;
use serde_json::{Value, json};

/// Google refuses more than an hour.
const LIFE_SECONDS: i64 = 3600;
/// For a clock that runs ahead of Google's.
const BACKDATED_SECONDS: i64 = 10;

/// The JSON that Google gives to download.
#[derive(Deserialize)]
struct KeyFile {
    client_email: String,
    private_key: String,
    private_key_id: Option<String>,
    token_uri: Option<String>,
}

pub(super) struct ServiceAccount {
    pub email: String,
    /// The token endpoint, which is also whom the JWT is for.
    pub token_url: String,
    /// The user on whose behalf it acts.
    subject: Option<String>,
    key: RsaKeyPair,
    key_id: Option<String>,
}

impl ServiceAccount {
    /// The error quotes nothing, since all of the text is secret.
    pub fn parse(text: &str, token_url: Option<String>, subject: Option<String>) -> Result<Self, &'static str> {
        let file: KeyFile = serde_json::from_str(text.trim_start_matches('\u{feff}')).map_err(
            |_| r#"must be the JSON of the account's key, with `client_email` and `private_key`, as in "${file:key.json}""#,
        )?;
        let key = match PrivateKeyDer::from_pem_slice(file.private_key.as_bytes()) {
            Ok(PrivateKeyDer::Pkcs8(key)) => RsaKeyPair::from_pkcs8(key.secret_pkcs8_der()).ok(),
            Ok(PrivateKeyDer::Pkcs1(key)) => RsaKeyPair::from_der(key.secret_pkcs1_der()).ok(),
            _ => None,
        };
        Ok(Self {
            email: file.client_email,
            token_url: token_url.or(file.token_uri).unwrap_or("https://oauth2.googleapis.com/token".into()),
            subject,
            key: key.ok_or("has a `private_key` that is not an RSA key of at least 2,048 bits in PEM")?,
            key_id: file.private_key_id,
        })
    }

    /// Signed here because `jsonwebtoken` reads a PKCS #8 key only with two more parsers.
    pub fn assertion(&self, scopes: &[String]) -> Result<String, &'static str> {
        let issued = jiff::Timestamp::now().as_second() - BACKDATED_SECONDS;
        let header = json!({ "alg": "RS256", "typ": "JWT", "kid": self.key_id });
        let claims = json!({
            "iss": self.email,
            "sub": self.subject,
            "scope": scopes.join(" "),
            "aud": self.token_url,
            "iat": issued,
            "exp": issued + LIFE_SECONDS,
        });
        let signed = format!("{}.{}", encode(header), encode(claims));
        let mut signature = vec![0; self.key.public_modulus_len()];
        let signing = self.key.sign(&RSA_PKCS1_SHA256, &SystemRandom::new(), signed.as_bytes(), &mut signature);
        signing.map_err(|_| "The service account's key could not sign.")?;
        Ok(format!("{signed}.{}", URL_SAFE_NO_PAD.encode(signature)))
    }
}

fn encode(mut part: Value) -> String {
    part.as_object_mut().into_iter().for_each(|members| members.retain(|_, value| !value.is_null()));
    URL_SAFE_NO_PAD.encode(part.to_string())
}
