//! The flags of every subcommand that starts a box, generated from the table of policy options.

use std::ffi::{OsStr, OsString};

use belljar_common::escape::escape_for_display;
use belljar_policy::{Arity, Policy, PolicyOption, list_options};
use clap::error::ErrorKind;
use clap::{Arg, ArgAction, ArgMatches, Command, ValueHint, value_parser};

#[derive(Default, PartialEq)]
pub struct PolicyArgs(Policy);

impl PolicyArgs {
    pub fn to_policy(&self) -> Policy {
        self.0.clone()
    }
}

impl clap::Args for PolicyArgs {
    fn augment_args(command: Command) -> Command {
        command.args(list_options().filter_map(build_arg))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl clap::FromArgMatches for PolicyArgs {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let mut args = Self::default();
        args.update_from_arg_matches(matches)?;
        Ok(args)
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        for option in list_options().filter(|option| option.info.help.is_some()) {
            let name = option.info.name();
            if option.info.arity != Arity::Switch {
                for value in matches.get_many::<OsString>(name).into_iter().flatten() {
                    set_flag(&mut self.0, option, value)?;
                }
            } else if matches.get_flag(name) {
                set_flag(&mut self.0, option, "true".as_ref())?;
            }
        }
        Ok(())
    }
}

fn build_arg(option: &PolicyOption) -> Option<Arg> {
    let info = &option.info;
    let arg = Arg::new(info.name()).long(info.name()).help(info.help?);
    let action = match info.arity {
        Arity::Switch => return Some(arg.action(ArgAction::SetTrue)),
        Arity::Single => ArgAction::Set,
        Arity::List => ArgAction::Append,
    };
    let is_path = info.value_name.starts_with("PATH");
    Some(
        arg.action(action)
            .value_name(info.value_name)
            .value_parser(value_parser!(OsString))
            .value_hint(if is_path { ValueHint::AnyPath } else { ValueHint::Unknown }),
    )
}

fn set_flag(policy: &mut Policy, option: &PolicyOption, value: &OsStr) -> Result<(), clap::Error> {
    option.set_flag(policy, value).map_err(|reason| {
        let value = escape_for_display(value);
        let message = format!("invalid value '{value}' for '{}': {reason}", option.info.flag);
        clap::Error::raw(ErrorKind::ValueValidation, message)
    })
}
