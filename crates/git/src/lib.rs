//! Parses git's config files and recognizes git directories, without running git.
//!
//! A sandboxed command can write all of the input, and running git would execute the programs that
//! such a repository names.

pub mod config;
mod repository;

pub use repository::{
    DOT_GIT, DirectoryReader, EntryType, is_git_directory, may_be_git_directory,
    parse_gitdir_pointer, read_regular_file,
};
