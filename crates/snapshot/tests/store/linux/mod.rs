//! Tests that need symlinks, permissions, mounts or git.

mod files;
mod format_compatibility;
mod full_disk;
mod git;
mod git_fixture;
mod git_settings;
mod subprocess;
