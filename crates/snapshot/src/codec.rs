//! Borsh encoding, with a length and a checksum around values that are stored as files.

use std::fs::File;
use std::io;

use borsh::{BorshDeserialize, BorshSerialize};

use crate::fs;

/// A trailer ends with its length as a `u32`.
const TRAILER_LENGTH_BYTES: usize = size_of::<u32>();

pub fn encode(value: &(impl BorshSerialize + ?Sized)) -> Vec<u8> {
    let mut bytes = Vec::new();
    encode_into(value, &mut bytes);
    bytes
}

pub fn encode_into(value: &(impl BorshSerialize + ?Sized), output: &mut Vec<u8>) {
    value.serialize(output).expect("writing to a Vec cannot fail");
}

/// Encodes `value`, preceded by its length and its CRC-32.
pub fn encode_checksummed(value: &impl BorshSerialize) -> Vec<u8> {
    let payload = encode(value);
    let header = encode(&(payload.len(), crc32fast::hash(&payload)));
    [header, payload].concat()
}

/// Returns `None` if the value is corrupt. Bytes after the value are ignored.
pub fn decode_checksummed<T: BorshDeserialize>(mut bytes: &[u8]) -> Option<T> {
    let (length, checksum) = <(usize, u32)>::deserialize(&mut bytes).ok()?;
    let payload = bytes.get(..length)?;
    if crc32fast::hash(payload) != checksum {
        return None;
    }
    borsh::from_slice(payload).ok()
}

/// Encodes a checksummed value followed by its length, so that it can be read from a file's end.
pub fn encode_trailer(value: &impl BorshSerialize) -> io::Result<Vec<u8>> {
    let mut trailer = encode_checksummed(value);
    let length = u32::try_from(trailer.len()).map_err(io::Error::other)?;
    trailer.extend(length.to_le_bytes());
    Ok(trailer)
}

/// Returns `None` if the trailer is corrupt.
pub fn read_trailer<T: BorshDeserialize>(file: &File, file_size: u64) -> io::Result<Option<T>> {
    let Some(length_offset) = file_size.checked_sub(TRAILER_LENGTH_BYTES as u64) else {
        return Ok(None);
    };
    let length_bytes = fs::read_range(file, length_offset, TRAILER_LENGTH_BYTES)?;
    let Ok(length) = borsh::from_slice::<u32>(&length_bytes) else { return Ok(None) };
    let Some(value_offset) = length_offset.checked_sub(length.into()) else { return Ok(None) };
    Ok(decode_checksummed(&fs::read_range(file, value_offset, length as usize)?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn checksum_detects_any_flipped_or_missing_byte() {
        let encoded = encode_checksummed(&"payload");
        assert_eq!(decode_checksummed::<String>(&encoded).as_deref(), Some("payload"));
        for index in 0..encoded.len() {
            let mut flipped = encoded.clone();
            flipped[index] ^= 1;
            assert_eq!(decode_checksummed::<String>(&flipped), None);
            assert_eq!(decode_checksummed::<String>(&encoded[..index]), None);
        }
    }
}
