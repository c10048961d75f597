//! BLAKE3 digests, which chain the records and tie them to the files that they name.

use std::fmt;
use std::fs::File;
use std::path::Path;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::error::{IoContext, Result};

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

    /// Whether `hex` is this digest, in the one spelling that we write.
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
    type Error = blake3::HexError;

    fn try_from(hex: String) -> std::result::Result<Self, Self::Error> {
        blake3::Hash::from_hex(hex).map(Self)
    }
}
