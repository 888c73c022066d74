//! Keeps what travels through Temporal unreadable, and unforgeable, without the cluster's key.

use aws_lc_rs::aead::{AES_256_GCM, Aad, LessSafeKey, Nonce, UnboundKey};
use prost::Message;

use crate::{Error, random};

pub const VARIABLE: &str = "ABN_CLUSTER_KEY";
const SHORTEST: usize = 32;

#[derive(Clone)]
pub struct Seal([u8; 32]);

impl Seal {
    pub fn new(key: &str) -> Result<Self, Error> {
        if key.trim().len() < SHORTEST {
            return Err(Error::new(
                format!(
                    "{VARIABLE} is not set, or has fewer than {SHORTEST} characters. Without it, anyone who can reach the queue could run commands on the workers"
                ),
                "make one with `openssl rand -hex 32`, and export it for the run and for every worker",
            ));
        }
        Ok(Self(blake3::derive_key("abn cluster key 1", key.trim().as_bytes())))
    }

    /// A seal whose messages mean nothing outside `context`.
    pub fn within(&self, context: &[u8]) -> Self {
        Self(blake3::keyed_hash(&self.0, context).into())
    }

    /// Returns the salt, which is also at the start of the sealed message.
    pub fn close(&self, message: &impl Message) -> ([u8; 16], Vec<u8>) {
        let (salt, mut body) = (random(), message.encode_to_vec());
        let (key, nonce) = self.for_one_message(&salt);
        key.seal_in_place_append_tag(nonce, Aad::empty(), &mut body).expect("it is not too long");
        (salt, [&salt[..], &body].concat())
    }

    pub fn open<M: Message + Default>(&self, mut sealed: Vec<u8>) -> Option<([u8; 16], M)> {
        let (salt, body) = sealed.split_first_chunk_mut()?;
        let (key, nonce) = self.for_one_message(salt);
        Some((*salt, M::decode(&*key.open_in_place(nonce, Aad::empty(), body).ok()?).ok()?))
    }

    /// Each message has a key of its own, so no nonce is ever used twice under one.
    fn for_one_message(&self, salt: &[u8; 16]) -> (LessSafeKey, Nonce) {
        let key = UnboundKey::new(&AES_256_GCM, &self.within(salt).0).expect("it has 32 bytes");
        (LessSafeKey::new(key), Nonce::assume_unique_for_key([0; 12]))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_same_key_and_context_open_an_unchanged_message() {
        let seal = |letter: &str| Seal::new(&letter.repeat(SHORTEST)).unwrap();
        let (_, sealed) = seal("a").within(b"shift").close(&"the target".to_owned());
        let open = |seal: Seal, sealed: &[u8]| Some(seal.open::<String>(sealed.to_vec())?.1);
        assert_eq!(open(seal("a").within(b"shift"), &sealed).unwrap(), "the target");
        assert!(!sealed.windows(6).any(|bytes| bytes == b"target"));
        assert_eq!(open(seal("b").within(b"shift"), &sealed), None);
        assert_eq!(open(seal("a").within(b"other"), &sealed), None);
        for place in 0..sealed.len() {
            let mut changed = sealed.clone();
            changed[place] ^= 1;
            assert_eq!(open(seal("a").within(b"shift"), &changed), None);
            assert_eq!(open(seal("a").within(b"shift"), &sealed[..place]), None);
        }
        assert!(Seal::new("password").is_err());
    }
}
