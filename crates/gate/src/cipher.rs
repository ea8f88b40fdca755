//! Encrypts what the gate must read back and a reader of the database must not, under a key that follows from the secret.

use aws_lc_rs::aead::{AES_256_GCM, Aad, NONCE_LEN, Nonce, RandomizedNonceKey};
use base64::{Engine, engine::general_purpose::STANDARD};
use visto_core::secret::Secret;

/// Each `place` has a key of its own, so a text that is moved to another cannot be read there.
fn key(secret: &Secret, place: &[&str]) -> Option<RandomizedNonceKey> {
    let parts: Vec<_> = place.iter().map(|part| part.as_bytes()).collect();
    RandomizedNonceKey::new(&AES_256_GCM, &hex::decode(secret.hash("encryption key", &parts)).ok()?).ok()
}

pub(crate) fn encrypt(secret: &Secret, place: &[&str], text: &str) -> Option<String> {
    let mut bytes = text.as_bytes().to_vec();
    let nonce = key(secret, place)?.seal_in_place_append_tag(Aad::empty(), &mut bytes).ok()?;
    Some(STANDARD.encode([&nonce.as_ref()[..], &bytes].concat()))
}

pub(crate) fn decrypt(secret: &Secret, place: &[&str], encrypted: &str) -> Option<String> {
    let mut bytes = STANDARD.decode(encrypted).ok()?;
    let (nonce, rest) = bytes.split_at_mut_checked(NONCE_LEN)?;
    let nonce = Nonce::try_assume_unique_for_key(nonce).ok()?;
    String::from_utf8(key(secret, place)?.open_in_place(nonce, Aad::empty(), rest).ok()?.to_vec()).ok()
}
