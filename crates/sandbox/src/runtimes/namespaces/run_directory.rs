//! The parts of the host's `/run` that a run gets. Each run's `/run` starts empty, because the
//! host's holds the sockets of its services.

use std::fs::{self, DirBuilder};
use std::io;
use std::os::unix::fs::{DirBuilderExt, symlink};
use std::path::{Component, Path, PathBuf};

use belljar_policy::{Access, HostEnvironment, Plan, Rule, Symlink};

const RUN_DIRECTORY: &str = "/run";
/// The name servers, removable disks, and on NixOS the system's programs.
const REQUIRED_PATHS: &[&str] =
    &["/etc/resolv.conf", "/run/media", "/run/current-system", "/run/opengl-driver"];
/// The kernel's limit for the resolution of one path.
const MAX_SYMLINK_DEPTH: usize = 40;

/// Adds the rules and the symlinks by which [`REQUIRED_PATHS`] and `PATH` resolve as on the host.
pub fn expose_required_paths(host: &HostEnvironment, plan: &mut Plan) {
    let system_paths = REQUIRED_PATHS.iter().map(PathBuf::from).filter(|path| {
        path.symlink_metadata().is_ok_and(|metadata| metadata.is_symlink() || metadata.is_dir())
    });
    let program_directories = host
        .get_variable("PATH")
        .into_iter()
        .flat_map(std::env::split_paths)
        .filter(|path| path.starts_with(RUN_DIRECTORY) || path.starts_with("/var/run"));

    let mut exposer = PathExposer {
        run_directory: Path::new(RUN_DIRECTORY),
        user_runtime_directory: get_user_runtime_directory(host),
        rules: &mut plan.rules,
        symlinks: &mut plan.symlinks,
    };
    for path in system_paths.chain(program_directories) {
        exposer.expose_path(&path);
    }
}

/// Creates the user's runtime directory and the plan's symlinks in the run's `/run`.
pub fn populate_run_directory(host: &HostEnvironment, plan: &Plan) -> io::Result<()> {
    if let Some(directory) = get_user_runtime_directory(host) {
        DirBuilder::new().recursive(true).mode(0o700).create(directory)?;
    }
    for Symlink { path, target } in &plan.symlinks {
        if let Some(parent) = path.parent() {
            fs::create_dir_all(parent)?;
        }
        if !path.is_symlink() {
            symlink(target, path)?;
        }
    }
    Ok(())
}

fn get_user_runtime_directory(host: &HostEnvironment) -> Option<&Path> {
    host.get_path_variable("XDG_RUNTIME_DIR").filter(|path| path.starts_with(RUN_DIRECTORY))
}

struct PathExposer<'a> {
    run_directory: &'a Path,
    user_runtime_directory: Option<&'a Path>,
    rules: &'a mut Vec<Rule>,
    symlinks: &'a mut Vec<Symlink>,
}

impl PathExposer<'_> {
    /// Exposes the target of `path` if that is in the run directory, unless the target contains
    /// the user's sockets or another rule covers it.
    fn expose_path(&mut self, path: &Path) {
        let Some(target) = self.resolve_path(path) else { return };
        let socket_directory = self.user_runtime_directory.unwrap_or(self.run_directory);
        let contains_sockets = socket_directory.starts_with(&target);
        let has_rule = self.rules.iter().any(|rule| target.starts_with(&rule.path));
        if target.starts_with(self.run_directory) && !contains_sockets && !has_rule {
            self.rules.push(Rule::new(target, Access::Exposed, "needed from /run"));
        }
    }

    /// Returns the canonical form of `path`, and records the symlinks in the run directory that the
    /// resolution follows.
    fn resolve_path(&mut self, path: &Path) -> Option<PathBuf> {
        let mut unresolved_path = path.to_owned();
        'restart: for _ in 0..MAX_SYMLINK_DEPTH {
            let mut prefix = PathBuf::new();
            let mut components = unresolved_path.components();
            while let Some(component) = components.next() {
                if component == Component::ParentDir {
                    prefix.pop();
                } else {
                    prefix.push(component);
                }
                if let Ok(target) = fs::read_link(&prefix) {
                    unresolved_path = prefix.parent()?.join(&target).join(components.as_path());
                    self.record_symlink(Symlink { path: prefix, target });
                    continue 'restart;
                }
            }
            return prefix.exists().then_some(prefix);
        }
        None
    }

    fn record_symlink(&mut self, symlink: Symlink) {
        if symlink.path.starts_with(self.run_directory) && !self.symlinks.contains(&symlink) {
            self.symlinks.push(symlink);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A fake host with `run/resolve/stub.conf`, `run/user/1` and `etc`.
    struct Fixture {
        _temporary_directory: tempfile::TempDir,
        root: PathBuf,
        rules: Vec<Rule>,
        symlinks: Vec<Symlink>,
    }

    impl Fixture {
        fn new() -> Self {
            let temporary_directory = tempfile::tempdir().unwrap();
            let root = temporary_directory.path().canonicalize().unwrap();
            for directory in ["etc", "run/resolve", "run/user/1/bin"] {
                fs::create_dir_all(root.join(directory)).unwrap();
            }
            fs::write(root.join("run/resolve/stub.conf"), "").unwrap();
            Self {
                _temporary_directory: temporary_directory,
                root,
                rules: Vec::new(),
                symlinks: Vec::new(),
            }
        }

        fn expose_path(&mut self, path: &str) {
            let mut exposer = PathExposer {
                run_directory: &self.root.join("run"),
                user_runtime_directory: Some(&self.root.join("run/user/1")),
                rules: &mut self.rules,
                symlinks: &mut self.symlinks,
            };
            exposer.expose_path(&self.root.join(path));
        }

        fn list_exposed_paths(&self) -> Vec<&str> {
            let exposed = self.rules.iter().filter(|rule| rule.access == Access::Exposed);
            let paths = exposed.map(|rule| rule.path.strip_prefix(&self.root).unwrap());
            paths.map(|path| path.to_str().unwrap()).collect()
        }
    }

    #[test]
    fn symlink_chain_into_the_run_directory_is_reproduced() {
        let mut fixture = Fixture::new();
        symlink("../run/current/stub.conf", fixture.root.join("etc/resolv.conf")).unwrap();
        symlink("resolve", fixture.root.join("run/current")).unwrap();
        fixture.expose_path("etc/resolv.conf");
        fixture.expose_path("etc/resolv.conf");

        assert_eq!(fixture.list_exposed_paths(), ["run/resolve/stub.conf"]);
        let expected = Symlink { path: fixture.root.join("run/current"), target: "resolve".into() };
        assert_eq!(fixture.symlinks, [expected]);
    }

    #[test]
    fn directory_with_the_users_sockets_is_not_exposed() {
        let mut fixture = Fixture::new();
        for path in ["run", "run/user", "run/user/1", "run/user/1/bin"] {
            fixture.expose_path(path);
        }
        assert_eq!(fixture.list_exposed_paths(), ["run/user/1/bin"]);
    }

    #[test]
    fn path_under_another_rule_is_not_exposed() {
        let mut fixture = Fixture::new();
        fixture.rules.push(Rule::new(fixture.root.join("run/resolve"), Access::Denied, "--deny"));
        fixture.expose_path("run/resolve/stub.conf");
        fixture.expose_path("run/user/1/bin");
        assert_eq!(fixture.list_exposed_paths(), ["run/user/1/bin"]);
    }

    #[test]
    fn symlink_loop_exposes_nothing() {
        let mut fixture = Fixture::new();
        symlink("loop", fixture.root.join("run/loop")).unwrap();
        fixture.expose_path("run/loop");
        assert!(fixture.rules.is_empty());
    }
}
