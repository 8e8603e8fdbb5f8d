//! Encodes the structures of the common controls for a 32-bit or a 64-bit process.
//!
//! A structure is at the start of a buffer in the control's process, followed by space for text.

pub const BUFFER_BYTES: usize = 4096;
const TEXT_OFFSET: usize = 128;
const MAX_TEXT_CODE_UNITS: u32 = 1900;
/// `TCIF_TEXT` and `LVIF_TEXT`.
const MASK_TEXT: u32 = 1;

const _: () = assert!(TEXT_OFFSET + MAX_TEXT_CODE_UNITS as usize * 2 <= BUFFER_BYTES);

/// A structure that requests the text of an item.
#[derive(Clone, Copy, Debug)]
pub enum ItemStruct {
    /// `TCITEMW`: three 32-bit fields, then the text pointer and the text capacity.
    Tab,
    /// `LVITEMW`: five 32-bit fields, then the text pointer and the text capacity.
    ListViewRow,
}

impl ItemStruct {
    /// Encodes a request for a buffer at `buffer_address` in the control's process.
    pub fn encode_text_request(self, buffer_address: u64, is_32_bit: bool) -> [u8; BUFFER_BYTES] {
        let leading_field_count: usize = match self {
            Self::Tab => 3,
            Self::ListViewRow => 5,
        };
        let pointer_bytes = if is_32_bit { 4 } else { 8 };
        let pointer_offset = (leading_field_count * 4).next_multiple_of(pointer_bytes);
        let capacity_offset = pointer_offset + pointer_bytes;
        let text_address = buffer_address + TEXT_OFFSET as u64;

        let mut buffer = [0; BUFFER_BYTES];
        buffer[..4].copy_from_slice(&MASK_TEXT.to_le_bytes());
        buffer[pointer_offset..capacity_offset]
            .copy_from_slice(&text_address.to_le_bytes()[..pointer_bytes]);
        buffer[capacity_offset..][..4].copy_from_slice(&MAX_TEXT_CODE_UNITS.to_le_bytes());
        buffer
    }
}

/// Decodes the null-terminated text that a control has written to `buffer`.
pub fn decode_text(buffer: &[u8; BUFFER_BYTES]) -> String {
    let (byte_pairs, _) = buffer[TEXT_OFFSET..].as_chunks();
    let code_units: Vec<_> = byte_pairs
        .iter()
        .map(|pair| u16::from_le_bytes(*pair))
        .take_while(|&unit| unit != 0)
        .collect();
    String::from_utf16_lossy(&code_units)
}

/// Decodes the `RECT` that a control has written to `buffer`: left, top, right and bottom.
pub fn decode_edges(buffer: &[u8; BUFFER_BYTES]) -> [i32; 4] {
    let (fields, _) = buffer.as_chunks();
    std::array::from_fn(|index| i32::from_le_bytes(fields[index]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn field_offsets_match_commctrl_h() {
        for (item_struct, is_32_bit, pointer_offset, capacity_offset) in [
            (ItemStruct::Tab, true, 12, 16),
            (ItemStruct::Tab, false, 16, 24),
            (ItemStruct::ListViewRow, true, 20, 24),
            (ItemStruct::ListViewRow, false, 24, 32),
        ] {
            let buffer = item_struct.encode_text_request(0x1_0000, is_32_bit);
            let read_u32 =
                |offset: usize| u32::from_le_bytes(*buffer[offset..].first_chunk().unwrap());
            let fields = [0, pointer_offset, capacity_offset].map(read_u32);
            assert_eq!(fields, [1, 0x1_0080, 1900], "{item_struct:?}");
        }
    }

    #[test]
    fn text_ends_at_the_first_null() {
        let mut buffer = [0; BUFFER_BYTES];
        buffer[TEXT_OFFSET..][..8].copy_from_slice(b"\xe9\0a\0\0\0b\0");
        assert_eq!(decode_text(&buffer), "éa");
    }

    #[test]
    fn edges_are_little_endian() {
        let mut buffer = [0; BUFFER_BYTES];
        buffer[4] = 7;
        buffer[13] = 1;
        assert_eq!(decode_edges(&buffer), [0, 7, 0, 256]);
    }
}
