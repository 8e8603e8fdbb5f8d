//! Classifies paths and edits in git directories, without running git.

mod config_edit;
mod executable_keys;
mod hooks;
mod paths;
mod repository;
mod setting;

use std::path::Path;

pub use config_edit::{MAX_CONFIG_BYTES, find_config_edits};
pub use hooks::detect_new_hook;
pub use paths::{find_git_directory, is_object_path};
pub use repository::find_broken_repositories;
pub use setting::GitSetting;

use crate::compressed_list::CompressedList;
use crate::error::Result;
use crate::objects::ObjectStore;
use crate::tree::Edit;

/// Returns the config entries and the hooks that `edits` add, and that make git run a program.
pub fn find_new_settings(
    objects: &ObjectStore,
    edits: &CompressedList<Edit>,
    shared_git_directory: Option<&Path>,
) -> Result<Vec<GitSetting>> {
    let mut settings = Vec::new();
    for config_edit in find_config_edits(objects, edits, shared_git_directory)? {
        settings.extend(config_edit.new_settings());
    }
    settings.extend(edits.iter().filter_map(|edit| detect_new_hook(&edit, shared_git_directory)));
    Ok(settings)
}
