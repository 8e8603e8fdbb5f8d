//! The options that have one field each. To add one, add an entry to `define_options!` below, and
//! read its field of [`EffectivePolicy`] where the plan is built.

use std::ffi::{OsStr, OsString};
use std::path::PathBuf;
use std::time::Duration;

use belljar_common::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::field::{
    Field, FromJson, InProject, OptionInfo, PATH, PORT, ParseResult, SWITCH, Syntax, TEXT,
    require_utf8,
};
use super::terminal::Terminal;
use crate::limits;
use crate::network::{Network, NetworkAccess};
use crate::source::{SettingSource, Sourced};

/// One option, with the functions that access its fields.
#[derive(Clone, Copy, Debug)]
pub struct PolicyOption {
    /// The option's name and help.
    pub info: OptionInfo,
    pub(super) set_flag: fn(&mut Policy, &OsStr) -> ParseResult<()>,
    pub(super) is_set: fn(&Policy) -> bool,
    pub(super) merge_policy: fn(&mut EffectivePolicy, &Policy) -> Result<()>,
    pub(super) merge_config: fn(&mut EffectivePolicy, SettingSource, &str) -> ParseResult<()>,
    pub(super) restrict: fn(&mut EffectivePolicy, &mut EffectivePolicy),
}

macro_rules! define_options {
    ($(
        $(#[doc = $doc:literal])+
        $(#[serde(with = $serde_module:literal)])?
        $field:ident: $type:ty {
            flag: $flag:literal $($value_name:literal)?,
            help: $help:literal,
            syntax: $syntax:expr,
            json: $json_type:ty,
            in_project: $in_project:ident,
        }
    )+) => {
        /// The rules of one run. By default only the project changes on the host.
        ///
        /// Relative paths start at the project, and `~` is the home directory. The config files
        /// apply too.
        #[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
        pub struct Policy {
            $(
                $(#[doc = $doc])+
                $(#[serde(with = $serde_module)])?
                pub $field: $type,
            )+
            /// What the command can connect to.
            pub network: Network,
            /// What the command's standard streams are connected to.
            pub terminal: Terminal,
            /// Gives the run a private directory for the sockets of X servers.
            #[doc(hidden)]
            pub hosts_desktop: bool,
        }

        /// A [`Policy`] merged with the config files. Its paths are not yet resolved.
        #[derive(Debug, Default)]
        pub struct EffectivePolicy {
            $(pub(crate) $field: <$type as Field>::Merged,)+
            pub(crate) network: NetworkAccess,
            pub(crate) is_network_narrowed: bool,
            pub(crate) login_files: Vec<Sourced<PathBuf>>,
            pub(crate) no_checkpoint: bool,
            pub(crate) terminal: Terminal,
            pub(crate) hosts_desktop: bool,
        }

        /// The rules of a run, named like its flags. Durations are in milliseconds.
        #[derive(Debug, Default, Deserialize, JsonSchema)]
        #[serde(rename_all = "camelCase", deny_unknown_fields)]
        pub struct PolicyOptions {
            $(
                $(#[doc = $doc])+
                $field: Option<$json_type>,
            )+
            /// Blocks the network, the host's loopback included.
            net_block: Option<bool>,
            /// The only hosts that the command can connect to.
            net_allow: Option<Vec<String>>,
        }

        impl From<PolicyOptions> for Policy {
            fn from(options: PolicyOptions) -> Self {
                Self {
                    $($field: options.$field.map_or_default(FromJson::from_json),)+
                    network: match options.net_allow {
                        Some(hosts) if !hosts.is_empty() => Network::Only(hosts),
                        None if options.net_block != Some(true) => Network::Open,
                        _ => Network::Blocked,
                    },
                    ..Self::default()
                }
            }
        }

        pub(super) const FIELD_OPTIONS: &[PolicyOption] = &[$(PolicyOption {
            info: OptionInfo {
                flag: $flag,
                arity: <$type>::ARITY,
                value_name: concat!($($value_name)?),
                help: Some($help),
                in_project: InProject::$in_project,
            },
            set_flag: |policy, argument| {
                Field::add(&mut policy.$field, ($syntax.parse_argument)(argument)?);
                Ok(())
            },
            is_set: |policy| !policy.$field.values().is_empty(),
            merge_policy: |merged, policy| {
                $syntax.merge_field($flag, &policy.$field, &mut merged.$field)
            },
            merge_config: |merged, source, text| {
                <$type>::merge(&mut merged.$field, source, $syntax.parse_config_value(text)?);
                Ok(())
            },
            restrict: |merged, project| {
                <$type>::restrict(&mut merged.$field, std::mem::take(&mut project.$field));
            },
        }),+];
    };
}

define_options! {
    /// Redirects writes to the project into the box too.
    readonly: bool {
        flag: "--readonly",
        help: "Keep writes to the project in the box too",
        syntax: SWITCH,
        json: bool,
        in_project: Restricts,
    }

    /// If not empty, the only paths of the project whose writes reach the host.
    #[serde(with = "belljar_common::serde_path")]
    allow: Vec<PathBuf> {
        flag: "--allow" "PATH",
        help: "Let only this path of the project change on the host",
        syntax: PATH,
        json: Vec<String>,
        in_project: Custom,
    }

    /// Paths or globs that cannot be read, written, renamed or removed.
    #[serde(with = "belljar_common::serde_path")]
    deny: Vec<PathBuf> {
        flag: "--deny" "PATH|GLOB",
        help: "Forbid reading, writing, renaming and removing this path, or all that match this glob",
        syntax: PATH,
        json: Vec<String>,
        in_project: Restricts,
    }

    /// Paths outside the project whose writes reach the host.
    #[serde(with = "belljar_common::serde_path")]
    share: Vec<PathBuf> {
        flag: "--share" "PATH",
        help: "Share this directory, file, socket or device outside the project, writable, with the host",
        syntax: PATH,
        json: Vec<String>,
        in_project: GrantsAccess,
    }

    /// Credential stores, or paths inside them, that stay readable.
    #[serde(with = "belljar_common::serde_path")]
    expose: Vec<PathBuf> {
        flag: "--expose" "PATH",
        help: "Make this credential store readable",
        syntax: PATH,
        json: Vec<String>,
        in_project: GrantsAccess,
    }

    /// Environment variables to pass (`NAME`) or to set (`NAME=VALUE`).
    env: Vec<OsString> {
        flag: "--env" "NAME[=VALUE]",
        help: "Pass or set an environment variable",
        syntax: TEXT,
        json: Vec<String>,
        in_project: GrantsAccess,
    }

    /// Makes the host's ssh-agent reachable.
    ssh_agent: bool {
        flag: "--ssh-agent",
        help: "Let the command use the host's ssh-agent",
        syntax: SWITCH,
        json: bool,
        in_project: GrantsAccess,
    }

    /// The maximum duration of the command.
    timeout: Option<Duration> {
        flag: "--timeout" "TIME",
        help: "Terminate the command after this time, such as 90s or 2h",
        syntax: TIMEOUT,
        json: u64,
        in_project: Restricts,
    }

    /// The maximum memory use of the command and its descendants together, in bytes.
    memory: Option<u64> {
        flag: "--memory" "SIZE",
        help: "Limit the memory of the command and its descendants, such as to 4G",
        syntax: MEMORY,
        json: u64,
        in_project: Restricts,
    }

    /// The maximum number of concurrent processes. Linux counts threads too.
    pids: Option<u32> {
        flag: "--pids" "N",
        help: "Limit the number of the command's processes and threads",
        syntax: PROCESS_COUNT,
        json: u32,
        in_project: Restricts,
    }

    /// Ports of the box that the host's loopback reaches even if the network is not open.
    publish: Vec<u16> {
        flag: "--publish" "PORT",
        help: "With --net-block or --net-allow, let the host's loopback reach this port in the box",
        syntax: PORT,
        json: Vec<u16>,
        in_project: Custom,
    }
}

const TIMEOUT: Syntax<Duration> = Syntax {
    validate: limits::validate_timeout,
    example: "15m",
    ..Syntax::new(|argument| limits::parse_duration(require_utf8(argument)?))
};

const MEMORY: Syntax<u64> = Syntax {
    validate: limits::validate_memory,
    example: "4G",
    ..Syntax::new(|argument| limits::parse_size(require_utf8(argument)?))
};

const PROCESS_COUNT: Syntax<u32> = Syntax {
    validate: limits::validate_process_count,
    example: "1000",
    ..Syntax::new(|argument| limits::parse_process_count(require_utf8(argument)?))
};
