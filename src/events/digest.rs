//! BLAKE3 digests, which chain the records and tie them to the files that they name.

use std::fmt;
use std::fs::File;
use std::path::Path;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::error::{IoContext, Result};

const NOT_A_DIGEST: &str = "a digest is 64 lowercase hex digits";

#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String", into = "String")]
pub struct Digest(blake3::Hash);

impl Digest {
    pub const ZERO: Self = Self(blake3::Hash::from_bytes([0; 32]));

    pub fn of(bytes: &[u8]) -> Self {
        Self(blake3::hash(bytes))
    }

    pub fn of_file(path: &Path) -> Result<Self> {
        let hash = |file| Ok(Self(blake3::Hasher::new().update_reader(file)?.finalize()));
        File::open(path).and_then(hash).cannot("read", path)
    }

    /// Whether `hex` spells this digest in lowercase, which is the only spelling that lanelog writes.
    pub fn is_spelled(&self, hex: &[u8]) -> bool {
        self.0.to_hex().as_bytes() == hex
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl fmt::Debug for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl From<Digest> for String {
    fn from(digest: Digest) -> Self {
        digest.to_string()
    }
}

impl TryFrom<String> for Digest {
    type Error = &'static str;

    fn try_from(hex: String) -> std::result::Result<Self, Self::Error> {
        // Every record has two digests to parse. A table spares a branch for each digit, which the CPU
        // could not predict.
        const VALUES: [u8; 256] = {
            let mut values = [u8::MAX; 256];
            let mut digit = 0;
            while digit < 16 {
                values[b"0123456789abcdef"[digit] as usize] = digit as u8;
                digit += 1;
            }
            values
        };
        let Ok(digits) = <&[u8; 64]>::try_from(hex.as_bytes()) else { return Err(NOT_A_DIGEST) };
        let values = digits.map(|digit| VALUES[usize::from(digit)]);
        if values.iter().fold(0, |all_bits, value| all_bits | value) >= 16 {
            return Err(NOT_A_DIGEST);
        }
        let bytes = std::array::from_fn(|at| values[2 * at] << 4 | values[2 * at + 1]);
        Ok(Self(blake3::Hash::from_bytes(bytes)))
    }
}
