//! Content-addressed storage: objects in pack files, and blobs that consist of objects.

mod blob;
mod id;
mod index;
mod object_store;
pub mod pack;

pub use blob::{Blob, BlobSink};
pub use id::ObjectId;
pub use object_store::ObjectStore;
