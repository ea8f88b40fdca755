//! Encrypts what the gate must read back and a reader of the database must not, under a key that follows from the secret.

use aws_lc_rs::aead::{AES_256_GCM, Aad, LessSafeKey, NONCE_LEN, Nonce, UnboundKey};
use base64::{Engine, engine::general_purpose::STANDARD};
use visto_core::secret::{Key, Secret};

fn aes(key: &[u8]) -> Option<LessSafeKey> {
    UnboundKey::new(&AES_256_GCM, key).map(LessSafeKey::new).ok()
}

/// The nonce, then the ciphertext.
pub fn seal(key: &[u8], mut bytes: Vec<u8>) -> Option<Vec<u8>> {
    // The crypto library's own generator takes a tenth of a second to start.
    let nonce: [u8; NONCE_LEN] = rand::random();
    aes(key)?.seal_in_place_append_tag(Nonce::assume_unique_for_key(nonce), Aad::empty(), &mut bytes).ok()?;
    Some([&nonce[..], &bytes].concat())
}

pub fn open(key: &[u8], mut sealed: Vec<u8>) -> Option<Vec<u8>> {
    let (nonce, rest) = sealed.split_at_mut_checked(NONCE_LEN)?;
    let nonce = Nonce::try_assume_unique_for_key(nonce).ok()?;
    Some(aes(key)?.open_in_place(nonce, Aad::empty(), rest).ok()?.to_vec())
}

/// Each `place` has a key of its own, so a text that is moved to another cannot be read there.
fn key_at(key: &Key, place: &[&str]) -> Option<Vec<u8>> {
    let parts: Vec<_> = place.iter().map(|part| part.as_bytes()).collect();
    hex::decode(key.hash("encryption key", &parts)).ok()
}

/// A rotation must be told where the result is stored, in `keys::plan`.
pub fn encrypt(secret: &Secret, place: &[&str], text: &str) -> Option<String> {
    encrypt_under(&secret.ring().current, place, text)
}

pub fn decrypt(secret: &Secret, place: &[&str], encrypted: &str) -> Option<String> {
    secret.ring().believed().find_map(|(key, _)| decrypt_under(key, place, encrypted))
}

pub(crate) fn encrypt_under(key: &Key, place: &[&str], text: &str) -> Option<String> {
    seal(&key_at(key, place)?, text.into()).map(|sealed| STANDARD.encode(sealed))
}

pub(crate) fn decrypt_under(key: &Key, place: &[&str], encrypted: &str) -> Option<String> {
    String::from_utf8(open(&key_at(key, place)?, STANDARD.decode(encrypted).ok()?)?).ok()
}
