//! A list that may have an item for each file of a project. All pages except the last are
//! compressed, which reduces the memory use to about a fifth.

use std::fmt;
use std::marker::PhantomData;

use borsh::{BorshDeserialize, BorshSerialize};
use serde::de::{Deserializer, SeqAccess, Visitor};
use serde::ser::{SerializeSeq, Serializer};

use crate::{codec, compression};

/// The number of items that are processed at a time.
pub const ITEMS_PER_PAGE: usize = 8192;

pub trait ListItem: BorshSerialize + BorshDeserialize + Clone {}

impl<T: BorshSerialize + BorshDeserialize + Clone> ListItem for T {}

#[derive(Clone)]
pub struct CompressedList<T> {
    full_pages: Vec<CompressedPage>,
    /// Empty only if the list is empty.
    last_page: Vec<T>,
}

#[derive(Clone)]
struct CompressedPage {
    stored_bytes: Vec<u8>,
    uncompressed_size: usize,
}

impl CompressedPage {
    fn from_items<T: ListItem>(items: &[T]) -> Self {
        let bytes = codec::encode(items);
        let stored_bytes = compression::compress(&bytes).to_vec();
        Self { stored_bytes, uncompressed_size: bytes.len() }
    }

    fn into_items<T: ListItem>(self) -> Vec<T> {
        let bytes = compression::decompress(self.stored_bytes, self.uncompressed_size)
            .expect("this process compressed the page");
        borsh::from_slice(&bytes).expect("this process encoded the page")
    }
}

impl<T: ListItem> CompressedList<T> {
    pub fn push(&mut self, item: T) {
        if self.last_page.len() == ITEMS_PER_PAGE {
            self.full_pages.push(CompressedPage::from_items(&self.last_page));
            self.last_page.clear();
        }
        self.last_page.push(item);
    }

    pub fn len(&self) -> usize {
        self.full_pages.len() * ITEMS_PER_PAGE + self.last_page.len()
    }

    pub fn is_empty(&self) -> bool {
        self.last_page.is_empty()
    }

    /// Every page except the last has [`ITEMS_PER_PAGE`] items.
    pub fn pages(&self) -> impl DoubleEndedIterator<Item = Vec<T>> + ExactSizeIterator {
        let page_count = self.len().div_ceil(ITEMS_PER_PAGE);
        (0..page_count).map(|index| match self.full_pages.get(index) {
            Some(page) => page.clone().into_items(),
            None => self.last_page.clone(),
        })
    }

    pub fn iter(&self) -> impl DoubleEndedIterator<Item = T> {
        let full_page_items = self.full_pages.iter().cloned().flat_map(CompressedPage::into_items);
        full_page_items.chain(self.last_page.iter().cloned())
    }

    /// Frees each page after use, so that mapping one list to another needs no additional memory.
    pub fn into_pages(self) -> impl DoubleEndedIterator<Item = Vec<T>> {
        self.full_pages.into_iter().map(CompressedPage::into_items).chain([self.last_page])
    }

    pub fn into_items(self) -> impl DoubleEndedIterator<Item = T> {
        self.into_pages().flatten()
    }

    pub fn retain(&mut self, predicate: impl FnMut(&T) -> bool) {
        *self = std::mem::take(self).into_items().filter(predicate).collect();
    }
}

impl<T> Default for CompressedList<T> {
    fn default() -> Self {
        Self { full_pages: Vec::new(), last_page: Vec::new() }
    }
}

impl<T: ListItem> FromIterator<T> for CompressedList<T> {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        let mut list = Self::default();
        for item in items {
            list.push(item);
        }
        list
    }
}

/// Serializes as a sequence of items, decompressing one page at a time.
impl<T: ListItem + serde::Serialize> serde::Serialize for CompressedList<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut sequence = serializer.serialize_seq(Some(self.len()))?;
        for item in self.iter() {
            sequence.serialize_element(&item)?;
        }
        sequence.end()
    }
}

/// Compresses each page as soon as it is full.
impl<'de, T: ListItem + serde::Deserialize<'de>> serde::Deserialize<'de> for CompressedList<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_seq(ListVisitor(PhantomData))
    }
}

struct ListVisitor<T>(PhantomData<T>);

impl<'de, T: ListItem + serde::Deserialize<'de>> Visitor<'de> for ListVisitor<T> {
    type Value = CompressedList<T>;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("a sequence")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut sequence: A) -> Result<Self::Value, A::Error> {
        let mut list = CompressedList::default();
        while let Some(item) = sequence.next_element()? {
            list.push(item);
        }
        Ok(list)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const LENGTHS: [usize; 5] = [0, 1, ITEMS_PER_PAGE, ITEMS_PER_PAGE + 1, 3 * ITEMS_PER_PAGE];

    #[test]
    fn preserves_items_at_every_page_boundary() {
        for length in LENGTHS {
            let list: CompressedList<usize> = (0..length).collect();
            assert_eq!(list.len(), length);
            assert_eq!(list.is_empty(), length == 0);
            assert!(list.iter().eq(0..length));
            assert!(list.pages().flatten().eq(0..length));
            assert!(list.into_items().rev().eq((0..length).rev()));
        }
    }

    #[test]
    fn serializes_as_a_sequence() {
        for length in LENGTHS {
            let items: Vec<usize> = (0..length).collect();
            let list: CompressedList<usize> = (0..length).collect();
            let bytes = postcard::to_vec(&list).unwrap();
            assert_eq!(bytes, postcard::to_vec(&items).unwrap());

            let decoded: CompressedList<usize> = postcard::from_bytes(&bytes).unwrap();
            assert!(decoded.iter().eq(items));
            assert_eq!(decoded.full_pages.len(), list.full_pages.len());
        }
    }
}
