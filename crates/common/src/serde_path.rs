//! Serializes paths as OS strings, for `#[serde(with = "belljar_common::serde_path")]`.
//!
//! The `Serialize` implementation of [`PathBuf`] rejects a path that is not UTF-8.

use std::ffi::OsString;
use std::path::PathBuf;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// A path, or a container of paths.
pub trait PathField: Sized {
    /// The same container with OS strings in place of paths.
    type Encoded: Serialize + for<'de> Deserialize<'de>;

    /// Converts the paths to OS strings.
    fn encode(&self) -> Self::Encoded;

    /// Converts the OS strings to paths.
    fn decode(encoded: Self::Encoded) -> Self;
}

impl PathField for PathBuf {
    type Encoded = OsString;

    fn encode(&self) -> OsString {
        self.into()
    }

    fn decode(encoded: OsString) -> Self {
        encoded.into()
    }
}

impl<T: PathField> PathField for Option<T> {
    type Encoded = Option<T::Encoded>;

    fn encode(&self) -> Self::Encoded {
        self.as_ref().map(T::encode)
    }

    fn decode(encoded: Self::Encoded) -> Self {
        encoded.map(T::decode)
    }
}

impl<T: PathField> PathField for Vec<T> {
    type Encoded = Vec<T::Encoded>;

    fn encode(&self) -> Self::Encoded {
        self.iter().map(T::encode).collect()
    }

    fn decode(encoded: Self::Encoded) -> Self {
        encoded.into_iter().map(T::decode).collect()
    }
}

/// Serializes `field`.
pub fn serialize<S: Serializer>(field: &impl PathField, serializer: S) -> Result<S::Ok, S::Error> {
    field.encode().serialize(serializer)
}

/// Deserializes a field that [`serialize`] wrote.
pub fn deserialize<'de, D: Deserializer<'de>, T: PathField>(
    deserializer: D,
) -> Result<T, D::Error> {
    T::Encoded::deserialize(deserializer).map(T::decode)
}
