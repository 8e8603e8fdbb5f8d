//! The table of all options, and the operations that apply to each of them.

use std::ffi::OsStr;

use belljar_common::Result;

use super::composite::COMPOSITE_OPTIONS;
use super::definitions::{EffectivePolicy, FIELD_OPTIONS, Policy, PolicyOption};
use super::field::{InProject, ParseResult};
use super::terminal::Terminal;
use crate::source::SettingSource;

/// Returns all options, in the order of the help.
pub fn list_options() -> impl Iterator<Item = &'static PolicyOption> + Clone {
    FIELD_OPTIONS.iter().chain(COMPOSITE_OPTIONS)
}

impl PolicyOption {
    /// Sets the option in `policy` from the argument of its flag, which for a switch is `true`.
    ///
    /// The error is the reason why `argument` is invalid.
    pub fn set_flag(&self, policy: &mut Policy, argument: &OsStr) -> Result<(), &'static str> {
        (self.set_flag)(policy, argument)
    }

    /// Merges one value of the option's config key into `merged`.
    pub(crate) fn merge_config(
        &self,
        merged: &mut EffectivePolicy,
        source: SettingSource,
        text: &str,
    ) -> ParseResult<()> {
        (self.merge_config)(merged, source, text)
    }
}

impl Policy {
    /// Returns the flags of the options that this policy sets, such as `--deny`.
    #[doc(hidden)]
    pub fn list_flags(&self) -> Vec<String> {
        self.list_flags_where(|_| true)
    }

    /// Returns those of [`Self::list_flags`] that give the command more access than the default.
    #[doc(hidden)]
    pub fn list_grants(&self) -> Vec<String> {
        self.list_flags_where(|option| option.info.in_project == InProject::GrantsAccess)
    }

    fn list_flags_where(&self, predicate: impl Fn(&PolicyOption) -> bool) -> Vec<String> {
        let options = list_options().filter(|option| (option.is_set)(self) && predicate(option));
        options.map(|option| option.info.flag.into()).collect()
    }
}

impl EffectivePolicy {
    /// Validates `policy`, and reads no config file.
    pub fn without_config(policy: &Policy) -> Result<Self> {
        let mut merged = Self::default();
        merged.merge_policy(policy)?;
        Ok(merged)
    }

    /// Validates `policy` and merges it into `self`, over the user's config.
    pub(crate) fn merge_policy(&mut self, policy: &Policy) -> Result<()> {
        for option in list_options() {
            (option.merge_policy)(self, policy)?;
        }
        self.hosts_desktop = policy.hosts_desktop;
        // A desktop's streams carry its protocol, so the config must not change them.
        if policy.terminal != Terminal::Inherited || policy.hosts_desktop {
            self.terminal = policy.terminal;
        }
        Ok(())
    }

    /// Takes from `project` each option that is [`InProject::Restricts`].
    pub(crate) fn restrict_fields(&mut self, project: &mut Self) {
        for option in list_options() {
            if option.info.in_project == InProject::Restricts {
                (option.restrict)(self, project);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use belljar_common::ErrorKind;

    use super::*;
    use crate::network::Network;
    use crate::options::PolicyOptions;

    fn parse_flags(flags: &[(&str, &str)]) -> Result<Policy, &'static str> {
        let mut policy = Policy::default();
        for (flag, argument) in flags {
            let option = list_options().find(|option| option.info.flag == *flag).unwrap();
            option.set_flag(&mut policy, argument.as_ref())?;
        }
        Ok(policy)
    }

    fn parse_json(json: &str) -> Policy {
        serde_json::from_str::<PolicyOptions>(json).unwrap().into()
    }

    #[test]
    fn flags_and_rpc_parameters_give_the_same_policy() {
        let expected = Policy {
            readonly: true,
            deny: vec![".env".into(), "*.pem".into()],
            env: vec!["A=b".into()],
            timeout: Some(Duration::from_secs(90)),
            memory: Some(4 << 30),
            publish: vec![8000],
            network: Network::Only(vec!["npm".into()]),
            ..Policy::default()
        };
        let from_flags = parse_flags(&[
            ("--readonly", "true"),
            ("--deny", ".env"),
            ("--deny", "*.pem"),
            ("--env", "A=b"),
            ("--timeout", "90s"),
            ("--memory", "4G"),
            ("--publish", "8000"),
            ("--net-allow", "npm"),
            ("--net-block", "true"),
        ]);
        assert_eq!(from_flags.as_ref(), Ok(&expected));
        let from_json = parse_json(
            r#"{"readonly": true, "deny": [".env", "*.pem"], "env": ["A=b"], "timeout": 90000,
            "memory": 4294967296, "publish": [8000], "netAllow": ["npm"], "netBlock": true}"#,
        );
        assert_eq!(from_json, expected);
    }

    #[test]
    fn empty_rpc_allow_list_blocks_the_network() {
        assert_eq!(parse_json(r#"{"netAllow": []}"#).network, Network::Blocked);
        assert_eq!(parse_json("{}"), Policy::default());
    }

    #[test]
    fn empty_path_is_rejected() {
        assert_eq!(parse_flags(&[("--share", "")]), Err("it is empty"));
        assert!(parse_flags(&[("--share", "$x")]).is_ok());
    }

    #[test]
    fn out_of_range_value_names_its_flag() {
        let policy = Policy { memory: Some(512), ..Policy::default() };
        let error = EffectivePolicy::without_config(&policy).unwrap_err();
        assert_eq!(error.kind, ErrorKind::InvalidInput);
        assert!(error.message.starts_with("cannot use --memory: "), "{error}");
        assert_eq!(error.hint.as_deref(), Some("write it as in --memory 4G"));

        let policy = Policy { memory: Some(512 << 20), ..Policy::default() };
        assert!(EffectivePolicy::without_config(&policy).is_ok());
    }

    #[test]
    fn grants_are_the_flags_that_widen_access() {
        let flags = [("--deny", "a"), ("--share", "b"), ("--ssh-agent", "true"), ("--pids", "9")];
        let policy = parse_flags(&flags).unwrap();
        assert_eq!(policy.list_flags(), ["--deny", "--share", "--ssh-agent", "--pids"]);
        assert_eq!(policy.list_grants(), ["--share", "--ssh-agent"]);
    }
}
