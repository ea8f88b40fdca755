//! WebAuthn's formats: client data, authenticator data and COSE keys. It knows nothing of what a signature is for.
//!
//! An attestation is not asked for or read, so a passkey is trusted for who confirmed it and not for who made it.

use anyhow::{Context, Result, bail, ensure};
use aws_lc_rs::{
    digest::{SHA256, digest},
    signature::{ECDSA_P256_SHA256_ASN1, ED25519, ParsedPublicKey, RSA_PKCS1_2048_8192_SHA256, RsaPublicKeyComponents},
};
use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use coset::{
    Algorithm, AsCborValue, CoseKey, KeyType, Label,
    cbor::{Value, de::from_reader_with_recursion_limit},
    iana,
};
use serde::Deserialize;
use url::{Host, Url};
use visto_core::{passkey::Assertion, secret::sha256};

/// In order of preference.
pub(crate) const ALGORITHMS: [iana::Algorithm; 3] =
    [iana::Algorithm::ES256, iana::Algorithm::EdDSA, iana::Algorithm::RS256];
const PRESENT: u8 = 0x01;
const VERIFIED: u8 = 0x04;
const HAS_CREDENTIAL: u8 = 0x40;
const MAX_CREDENTIAL_BYTES: usize = 1023;
const MAX_KEY_BYTES: usize = 1100;
const MAX_CBOR_DEPTH: usize = 8;

/// The host that passkeys are made for at this origin. Browsers take no address, and plain HTTP only on `localhost`.
pub fn relying_party(origin: &str) -> Option<String> {
    let url = Url::parse(origin).ok()?;
    let Host::Domain(name) = url.host()? else { return None };
    (url.scheme() == "https" || name == "localhost" || name.ends_with(".localhost")).then(|| name.into())
}

pub(crate) fn encode(bytes: impl AsRef<[u8]>) -> String {
    URL_SAFE_NO_PAD.encode(bytes)
}

pub(crate) fn decode(text: &str) -> Result<Vec<u8>> {
    URL_SAFE_NO_PAD.decode(text).ok().context("a part of it is not base64url")
}

/// The SHA-256 of a text, in base64url. That of a statement is its challenge.
pub(crate) fn hash_of(text: &str) -> String {
    encode(digest(&SHA256, text.as_bytes()))
}

/// The id of the passkey that has this key.
pub(crate) fn id_of(public_key: &[u8]) -> String {
    format!("{:.16}", sha256(public_key))
}

/// What an authenticator has just made.
pub(crate) struct Created {
    pub id: String,
    pub credential: String,
    pub public_key: String,
    pub counter: u32,
}

pub(crate) fn read_creation(statement: &str, origin: &str, client_data: &str, attestation: &str) -> Result<Created> {
    check_client_data(&decode(client_data)?, "webauthn.create", statement, origin)?;
    let attestation = read_cbor(&mut decode(attestation)?.as_slice())?;
    let data = attestation.as_map().and_then(|map| map.iter().find(|(key, _)| key.as_text() == Some("authData")));
    let data = data.and_then(|(_, data)| data.as_bytes()).context("it has no authenticator data")?;
    let (counter, rest) = read_authenticator_data(data, origin, HAS_CREDENTIAL)?;
    // The first 16 bytes name the authenticator's model.
    let (length, rest) = rest.get(16..).and_then(<[u8]>::split_first_chunk::<2>).context("it has no credential")?;
    let (credential, key) = rest.split_at_checked(u16::from_be_bytes(*length).into()).context("it is cut short")?;
    ensure!((1..=MAX_CREDENTIAL_BYTES).contains(&credential.len()), "its credential's id is empty or too long");
    // Extensions may follow the key.
    let mut extensions = key;
    read_key(&mut extensions)?;
    let key = &key[..key.len() - extensions.len()];
    ensure!(key.len() <= MAX_KEY_BYTES, "its key is too long");
    Ok(Created { id: id_of(key), credential: encode(credential), public_key: encode(key), counter })
}

/// Checks that its key signed its statement at this origin, with the user verified. Gives the authenticator's counter.
pub(crate) fn verify(assertion: &Assertion, origin: &str) -> Result<u32> {
    let (client_data, data) = (decode(&assertion.client_data_json)?, decode(&assertion.authenticator_data)?);
    check_client_data(&client_data, "webauthn.get", &assertion.statement, origin)?;
    let (counter, _) = read_authenticator_data(&data, origin, 0)?;
    let key = read_key(&mut decode(&assertion.public_key)?.as_slice())?;
    let signed = [data.as_slice(), digest(&SHA256, &client_data).as_ref()].concat();
    ensure!(key.verify_sig(&signed, &decode(&assertion.signature)?).is_ok(), "its signature does not match");
    Ok(counter)
}

fn check_client_data(bytes: &[u8], kind: &str, statement: &str, origin: &str) -> Result<()> {
    #[derive(Deserialize)]
    struct ClientData {
        r#type: String,
        challenge: String,
        origin: String,
        #[serde(default, rename = "crossOrigin")]
        is_framed: bool,
    }

    let data: ClientData = serde_json::from_slice(bytes).ok().context("its client data cannot be read")?;
    ensure!(data.r#type == kind, "it is not of the type {kind}");
    ensure!(data.challenge == hash_of(statement), "it answers another challenge");
    ensure!(data.origin == origin && !data.is_framed, "it was made on another site");
    Ok(())
}

/// Gives the counter, and what follows it.
fn read_authenticator_data<'a>(data: &'a [u8], origin: &str, more_flags: u8) -> Result<(u32, &'a [u8])> {
    let party = relying_party(origin).context("its origin cannot have passkeys")?;
    let rest = data.strip_prefix(digest(&SHA256, party.as_bytes()).as_ref()).context("it is for another site")?;
    let ([flags, counter @ ..], rest) = rest.split_first_chunk::<5>().context("it is cut short")?;
    ensure!(flags & (PRESENT | VERIFIED) == PRESENT | VERIFIED, "the authenticator did not verify its user");
    ensure!(flags & more_flags == more_flags, "it has no credential");
    Ok((u32::from_be_bytes(*counter), rest))
}

/// Takes one value from the front.
fn read_cbor(bytes: &mut &[u8]) -> Result<Value> {
    from_reader_with_recursion_limit(bytes, MAX_CBOR_DEPTH).ok().context("a part of it is not CBOR")
}

fn read_key(bytes: &mut &[u8]) -> Result<ParsedPublicKey> {
    let key = CoseKey::from_cbor_value(read_cbor(bytes)?).ok().context("its key is not a COSE key")?;
    let part = |label: i64| key.params.iter().find(|(name, _)| *name == Label::Int(label)).map(|(_, value)| value);
    let number = |label: i64| part(label).and_then(Value::as_bytes).context("its key lacks a part");
    let is_on =
        |curve: iana::EllipticCurve| part(iana::Ec2KeyParameter::Crv as i64) == Some(&Value::from(curve as i64));
    let (KeyType::Assigned(kind), Some(Algorithm::Assigned(algorithm))) = (&key.kty, &key.alg) else {
        bail!("its key names no known algorithm")
    };
    let parsed = match (kind, algorithm) {
        (iana::KeyType::EC2, iana::Algorithm::ES256) if is_on(iana::EllipticCurve::P_256) => {
            ParsedPublicKey::new(&ECDSA_P256_SHA256_ASN1, key.to_sec1_octet_string()?)
        }
        (iana::KeyType::OKP, iana::Algorithm::EdDSA) if is_on(iana::EllipticCurve::Ed25519) => {
            ParsedPublicKey::new(&ED25519, number(iana::OkpKeyParameter::X as i64)?)
        }
        (iana::KeyType::RSA, iana::Algorithm::RS256) => {
            let (n, e) = (number(iana::RsaKeyParameter::N as i64)?, number(iana::RsaKeyParameter::E as i64)?);
            ensure!(n.len() >= 2048 / 8, "its key is too short");
            RsaPublicKeyComponents { n, e }.to_parsed_public_key(&RSA_PKCS1_2048_8192_SHA256)
        }
        _ => bail!("its key is not for ES256, EdDSA or RS256"),
    };
    parsed.ok().context("its key is not valid")
}
