//! Stores bytes as one zstd frame, or uncompressed if the frame would not be shorter.

use std::borrow::Cow;
use std::cell::RefCell;

use zstd::zstd_safe::{CCtx, DCtx, compress_bound};

const COMPRESSION_LEVEL: i32 = 1;
const MIN_COMPRESSIBLE_BYTES: usize = 64;
/// A block of 128 KiB compresses to at least 4 bytes (RFC 8878).
const MAX_COMPRESSION_RATIO: usize = 32 << 10;

thread_local! {
    static COMPRESSOR: RefCell<CCtx<'static>> = RefCell::new(CCtx::create());
    static DECOMPRESSOR: RefCell<DCtx<'static>> = RefCell::new(DCtx::create());
}

pub fn compress(bytes: &[u8]) -> Cow<'_, [u8]> {
    if bytes.len() < MIN_COMPRESSIBLE_BYTES {
        return bytes.into();
    }
    let mut frame = Vec::with_capacity(compress_bound(bytes.len()));
    let result = COMPRESSOR
        .with_borrow_mut(|context| context.compress(&mut frame, bytes, COMPRESSION_LEVEL));
    match result {
        Ok(length) if length < bytes.len() => frame.into(),
        _ => bytes.into(),
    }
}

/// Returns `None` unless `stored_bytes` decodes to exactly `expected_size` bytes.
pub fn decompress(stored_bytes: Vec<u8>, expected_size: usize) -> Option<Vec<u8>> {
    if stored_bytes.len() == expected_size {
        return Some(stored_bytes);
    }
    if expected_size / MAX_COMPRESSION_RATIO > stored_bytes.len() {
        return None;
    }
    let mut bytes = Vec::with_capacity(expected_size);
    let result =
        DECOMPRESSOR.with_borrow_mut(|context| context.decompress(&mut bytes, &stored_bytes));
    (result == Ok(expected_size)).then_some(bytes)
}
