//! The fake wt.exe. Like Windows Terminal, it ends a command at an unescaped `;`, and does not wait.

use std::os::windows::process::CommandExt;
use std::process::Command;

const CREATE_NEW_CONSOLE: u32 = 0x10;

pub fn main(arguments: &[String]) -> i32 {
    assert_eq!(arguments[..2], ["new-tab", "--"]);
    let command_line: Vec<_> = arguments[2..]
        .iter()
        .take_while(|argument| !argument.replace(r"\;", "").contains(';'))
        .map(|argument| argument.replace(r"\;", ";"))
        .collect();
    let mut command = Command::new(&command_line[0]);
    command.args(&command_line[1..]).env_clear().creation_flags(CREATE_NEW_CONSOLE);
    if command.spawn().is_ok() { 0 } else { 1 }
}
