//! `belljar completions SHELL`

use belljar_common::Result;
use clap_complete::Shell;

use crate::ui;

#[derive(clap::Args)]
pub struct CompletionsArgs {
    shell: Shell,
}

pub fn print_completions(mut cli: clap::Command, args: &CompletionsArgs) -> Result<()> {
    cli.build();
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut cli, "belljar", &mut script);
    ui::print(|output| output.write_all(&script))
}
