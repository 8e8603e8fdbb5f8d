//! The implementation of [`Runtime`].

use std::path::Path;

use belljar_common::Result;
use belljar_policy::{
    BoxDirectory, Capabilities, HostEnvironment, OutsideWrites, Plan, RuntimeKind,
};

use super::box_overlay::NamespaceOverlay;
use super::run::{self, NamespaceRun};
use super::{doctor, environment, package_stores, run_directory};
use crate::check::Check;
use crate::outcome::Outcome;
use crate::overlay::Overlay;
use crate::runtime::{PreparedRun, Runtime};

/// The runtime that isolates a command with Linux namespaces and overlayfs.
pub struct NamespaceRuntime;

impl Runtime for NamespaceRuntime {
    fn kind(&self) -> RuntimeKind {
        RuntimeKind::Namespaces
    }

    fn capabilities(&self) -> Capabilities {
        Capabilities {
            outside_writes: OutsideWrites::Redirect,
            nested_deny: true,
            deny_globs: true,
            host_allowlist: true,
            private_loopback: true,
            resource_limits: true,
            ssh_agent: true,
        }
    }

    fn run_diagnostics(&self, host: &HostEnvironment) -> Vec<Check> {
        doctor::run_diagnostics(self, host)
    }

    fn extend_plan(&self, host: &HostEnvironment, plan: &mut Plan) -> Result<()> {
        environment::inject_service_variables(host, plan);
        package_stores::inject_package_store_variables(host, plan);
        run_directory::expose_required_paths(host, plan);
        Ok(())
    }

    fn prepare_run<'a>(
        &self,
        host: &'a HostEnvironment,
        plan: &'a Plan,
    ) -> Result<Box<dyn PreparedRun + 'a>> {
        Ok(Box::new(NamespaceRun::prepare(host, plan)?))
    }

    fn open_overlay(&self, box_directory: &BoxDirectory) -> Box<dyn Overlay> {
        Box::new(NamespaceOverlay::new(box_directory))
    }

    fn exit_with_outcome(&self, outcome: &Outcome) -> ! {
        run::exit_with_outcome(outcome)
    }

    fn serve_terminal_window(&self, socket: &Path) -> Result<()> {
        run::serve_terminal_window(socket)
    }
}

#[cfg(test)]
mod tests {
    use std::ffi::OsStr;
    use std::fs;
    use std::path::PathBuf;

    use belljar_policy::{EffectivePolicy, Network, Policy};
    use tempfile::TempDir;

    use super::*;
    use crate::overlay::walk_metadata;

    /// A host whose home directory has the project `app`.
    struct Fixture {
        _temporary_directory: TempDir,
        home: PathBuf,
        host: HostEnvironment,
    }

    impl Fixture {
        fn with_variables(variables: &[(&str, &str)]) -> Self {
            let temporary_directory = tempfile::tempdir().unwrap();
            let home = temporary_directory.path().canonicalize().unwrap();
            fs::create_dir(home.join("app")).unwrap();
            let host = HostEnvironment {
                project: home.join("app"),
                home_directories: vec![home.clone()],
                variables: variables
                    .iter()
                    .map(|(name, value)| (name.into(), value.into()))
                    .collect(),
            };
            Self { _temporary_directory: temporary_directory, home, host }
        }

        fn create_plan(&self, policy: &Policy) -> Plan {
            let box_directory = BoxDirectory {
                name: "test".into(),
                project: self.host.project.clone(),
                path: self.home.join("state/boxes/test"),
                state_path: self.home.join("state"),
            };
            let policy = EffectivePolicy::without_config(policy).unwrap();
            NamespaceRuntime
                .create_plan(&self.host, box_directory, policy, vec!["true".into()])
                .unwrap()
        }
    }

    fn get_variable<'a>(plan: &'a Plan, name: &str) -> Option<&'a str> {
        plan.environment.get(name).and_then(OsStr::to_str)
    }

    #[test]
    fn explain_lists_the_runtimes_variables() {
        let fixture = Fixture::with_variables(&[("PATH", "/bin")]);
        let plan = fixture.create_plan(&Policy::default());
        assert_eq!(get_variable(&plan, "UV_LINK_MODE"), Some("copy"));
        assert_eq!(get_variable(&plan, "PATH"), Some("/run/belljar:/bin"));
        let explanation = plan.to_string();
        for name in ["BROWSER", "PATH", "UV_LINK_MODE", "pnpm_config_store_dir"] {
            assert!(explanation.contains(&format!("variable   {name}  (")), "{explanation}");
        }
    }

    #[test]
    fn only_an_allowlist_sets_proxy_variables() {
        let fixture = Fixture::with_variables(&[]);
        assert_eq!(get_variable(&fixture.create_plan(&Policy::default()), "HTTPS_PROXY"), None);
        let policy = Policy { network: Network::Only(Vec::new()), ..Policy::default() };
        assert!(get_variable(&fixture.create_plan(&policy), "HTTPS_PROXY").is_some());
    }

    #[test]
    fn env_flag_overrides_an_injected_variable() {
        let fixture = Fixture::with_variables(&[]);
        let policy = Policy { env: vec!["BROWSER=lynx".into()], ..Policy::default() };
        assert_eq!(get_variable(&fixture.create_plan(&policy), "BROWSER"), Some("lynx"));
    }

    #[test]
    fn host_variables_override_package_store_defaults() {
        let variables = [("UV_LINK_MODE", "symlink"), ("NPM_CONFIG_STORE_DIR", "/store")];
        let plan = Fixture::with_variables(&variables).create_plan(&Policy::default());
        assert_eq!(get_variable(&plan, "UV_LINK_MODE"), Some("symlink"));
        assert_eq!(get_variable(&plan, "pnpm_config_store_dir"), None);
    }

    #[test]
    fn only_a_pnpm_project_gets_the_legacy_store_variable() {
        let fixture = Fixture::with_variables(&[]);
        let plan = fixture.create_plan(&Policy::default());
        assert_eq!(get_variable(&plan, "npm_config_store_dir"), None);

        fs::write(fixture.host.project.join("pnpm-lock.yaml"), "").unwrap();
        let plan = fixture.create_plan(&Policy::default());
        let store = fixture.home.join(".local/share/pnpm/store");
        assert_eq!(get_variable(&plan, "npm_config_store_dir"), store.to_str());
    }

    #[test]
    fn extending_a_plan_has_no_side_effect() {
        let fixture = Fixture::with_variables(&[("PATH", "/bin")]);
        let policy = Policy { network: Network::Only(Vec::new()), ..Policy::default() };
        let first_plan = fixture.create_plan(&policy);
        assert_eq!(fixture.create_plan(&policy), first_plan);
        assert_eq!(walk_metadata(&fixture.home).count(), 1, "only the project exists");
    }
}
