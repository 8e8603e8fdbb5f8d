//! Paths and file names that Borsh encodes as byte strings.

use std::borrow::Borrow;
use std::ffi::{OsStr, OsString};
use std::io::{self, ErrorKind, Read, Write};
use std::ops::Deref;
use std::path::{Component, Path, PathBuf};

use borsh::{BorshDeserialize, BorshSerialize};

use crate::fs;

/// The name of a directory entry: exactly one normal path component.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct EntryName(OsString);

impl From<&OsStr> for EntryName {
    fn from(name: &OsStr) -> Self {
        Self(name.to_owned())
    }
}

impl Deref for EntryName {
    type Target = OsStr;

    fn deref(&self) -> &OsStr {
        &self.0
    }
}

impl BorshSerialize for EntryName {
    fn serialize<W: Write>(&self, writer: &mut W) -> io::Result<()> {
        fs::encode_os_string(&self.0).serialize(writer)
    }
}

impl BorshDeserialize for EntryName {
    fn deserialize_reader<R: Read>(reader: &mut R) -> io::Result<Self> {
        let StoredPath(name) = StoredPath::deserialize_reader(reader)?;
        // This also rejects `C:name`, which on Windows replaces the path that it is joined to.
        if Path::new(&name).components().next() != Some(Component::Normal(&name)) {
            return Err(ErrorKind::InvalidData.into());
        }
        Ok(Self(name))
    }
}

/// A path that is compared byte for byte, because `a/` and `a` differ as symlink targets.
#[derive(Clone, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
pub struct StoredPath(OsString);

impl From<&Path> for StoredPath {
    fn from(path: &Path) -> Self {
        Self(path.into())
    }
}

impl From<PathBuf> for StoredPath {
    fn from(path: PathBuf) -> Self {
        Self(path.into())
    }
}

impl Deref for StoredPath {
    type Target = Path;

    fn deref(&self) -> &Path {
        Path::new(&self.0)
    }
}

impl Borrow<OsStr> for StoredPath {
    fn borrow(&self) -> &OsStr {
        &self.0
    }
}

impl BorshSerialize for StoredPath {
    fn serialize<W: Write>(&self, writer: &mut W) -> io::Result<()> {
        fs::encode_os_string(&self.0).serialize(writer)
    }
}

impl BorshDeserialize for StoredPath {
    fn deserialize_reader<R: Read>(reader: &mut R) -> io::Result<Self> {
        match fs::decode_os_string(Vec::deserialize_reader(reader)?) {
            Some(path) => Ok(Self(path)),
            None => Err(ErrorKind::InvalidData.into()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rejects_a_name_that_escapes_its_directory() {
        let decode_name =
            |name: &str| borsh::from_slice::<EntryName>(&borsh::to_vec(name).unwrap());
        assert!(decode_name("..a").is_ok());
        for name in ["", ".", "..", "a/b", "a/", "/"] {
            assert!(decode_name(name).is_err(), "{name:?}");
        }
        assert_eq!(decode_name("C:a").is_err(), cfg!(windows));
    }
}
