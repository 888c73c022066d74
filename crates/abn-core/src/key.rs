use std::fmt;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

/// A hash of some content, the same on every platform and in every release.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Key(pub u128);

impl Key {
    /// Hashes the JSON form, so a new field must be skipped when unset or every key changes.
    pub fn of<T: Serialize + ?Sized>(content: &T) -> Self {
        Self::of_bytes(&serde_json::to_vec(content).expect("keys are made of plain data"))
    }

    pub fn of_bytes(bytes: &[u8]) -> Self {
        let hash = blake3::hash(bytes);
        let head = hash.as_bytes().first_chunk().expect("a hash has 32 bytes");
        Self(u128::from_be_bytes(*head))
    }

    /// Enough bits to seed a generator, or to tell apart the answers to one task.
    pub fn short(self) -> u64 {
        self.0 as u64
    }
}

/// Spreads a seed and a number over 64 bits (the finaliser of SplitMix64).
pub fn mix(seed: u64, number: u64) -> u64 {
    let x = seed.wrapping_add(number.wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15));
    let x = (x ^ (x >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let x = (x ^ (x >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    x ^ (x >> 31)
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:032x}", self.0)
    }
}

impl Serialize for Key {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Key {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        u128::from_str_radix(&String::deserialize(deserializer)?, 16)
            .map(Self)
            .map_err(de::Error::custom)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_never_change() {
        // The first half of BLAKE3's published hash of the empty input.
        let empty = Key::of_bytes(b"").to_string();
        assert_eq!(empty, "af1349b9f5f9a1a6a0404dea36dcc949");
    }
}
