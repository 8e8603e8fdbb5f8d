//! Applies a project's config. The file is untrusted, so it can only remove access.

use std::collections::HashSet;
use std::path::PathBuf;

use belljar_common::Result;

use crate::host::HostEnvironment;
use crate::options::EffectivePolicy;
use crate::source::Sourced;

/// Reduces `merged` to what `project` also permits.
pub fn apply_restrictions(
    host: &HostEnvironment,
    merged: &mut EffectivePolicy,
    mut project: EffectivePolicy,
) -> Result<()> {
    merged.restrict_fields(&mut project);
    restrict_writable_paths(host, merged, project.allow)?;
    // Every port of a box with an open network is reachable already, so this grants nothing.
    if merged.network.is_open() {
        merged.publish.extend(project.publish);
    }
    merged.is_network_narrowed = !project.network.is_open();
    merged.network = std::mem::take(&mut merged.network).intersect(project.network);
    Ok(())
}

fn restrict_writable_paths(
    host: &HostEnvironment,
    merged: &mut EffectivePolicy,
    project_paths: Vec<Sourced<PathBuf>>,
) -> Result<()> {
    let Some(first_path) = project_paths.first() else { return Ok(()) };
    if merged.allow.is_empty() {
        merged.allow = project_paths;
        return Ok(());
    }
    // A path that the intersection drops is still an error if it does not exist.
    for path in merged.allow.iter().chain(&project_paths) {
        host.canonicalize(path)?;
    }
    let mut common_paths = select_contained_paths(host, &merged.allow, &project_paths);
    common_paths.extend(select_contained_paths(host, &project_paths, &merged.allow));
    // An empty list would mean that the whole project is writable.
    if common_paths.is_empty() {
        merged.readonly.get_or_insert(first_path.with_value(()));
    }
    merged.allow = common_paths;
    Ok(())
}

/// Returns each of `paths` that is at or below one of `roots`.
fn select_contained_paths(
    host: &HostEnvironment,
    paths: &[Sourced<PathBuf>],
    roots: &[Sourced<PathBuf>],
) -> Vec<Sourced<PathBuf>> {
    let roots: HashSet<_> = roots.iter().map(|root| host.resolve_target(&root.value)).collect();
    let is_contained = |path: &&Sourced<PathBuf>| {
        host.resolve_target(&path.value).ancestors().any(|ancestor| roots.contains(ancestor))
    };
    paths.iter().filter(is_contained).cloned().collect()
}
