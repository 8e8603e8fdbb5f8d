//! Detects an Authenticode signature in a PE file. Only Windows can tell whether it is trusted.

/// The offset of `e_lfanew`, which holds the offset of the PE header.
const PE_HEADER_POINTER_OFFSET: usize = 0x3C;
/// The size of the PE signature and the COFF header, which precede the optional header.
const PE_HEADER_BYTES: usize = 24;
const PE32_PLUS_MAGIC: usize = 0x20B;
/// The offsets of the data directories in the optional header.
const PE32_DIRECTORIES_OFFSET: usize = 96;
const PE32_PLUS_DIRECTORIES_OFFSET: usize = 112;
/// The certificate table is the fifth data directory. Each has a 4-byte address and a 4-byte size.
const CERTIFICATE_TABLE_SIZE_OFFSET: usize = 4 * 8 + 4;

/// Returns whether the PE file that starts with `headers` has a certificate table.
pub fn is_signed(headers: &[u8]) -> bool {
    read_certificate_table_size(headers).is_some_and(|size| size > 0)
}

fn read_certificate_table_size(headers: &[u8]) -> Option<usize> {
    let optional_header =
        read_u32(headers, PE_HEADER_POINTER_OFFSET)?.checked_add(PE_HEADER_BYTES)?;
    let is_64_bit = read_u32(headers, optional_header)? & 0xFFFF == PE32_PLUS_MAGIC;
    let directories_offset =
        if is_64_bit { PE32_PLUS_DIRECTORIES_OFFSET } else { PE32_DIRECTORIES_OFFSET };
    read_u32(headers, optional_header + directories_offset + CERTIFICATE_TABLE_SIZE_OFFSET)
}

fn read_u32(bytes: &[u8], offset: usize) -> Option<usize> {
    Some(u32::from_le_bytes(*bytes.get(offset..)?.first_chunk()?) as usize)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn file_is_signed_if_its_certificate_table_is_not_empty() {
        for (magic, size_offset) in [(0x20B_u16, 0x80 + 24 + 148), (0x10B, 0x80 + 24 + 132)] {
            let mut headers = [0; 512];
            headers[0x3C] = 0x80;
            headers[0x98..0x9A].copy_from_slice(&magic.to_le_bytes());
            assert!(!is_signed(&headers));
            headers[size_offset] = 8;
            assert!(is_signed(&headers));
            assert!(!is_signed(&headers[..size_offset]));
        }
    }
}
