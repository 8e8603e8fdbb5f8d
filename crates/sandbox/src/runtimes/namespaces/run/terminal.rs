//! The user's terminal, while a pty is relayed to it.

use std::io;
use std::os::fd::{BorrowedFd, OwnedFd};

use belljar_common::LogError;
use belljar_sys::linux::session::is_in_foreground;
use rustix::termios::{OptionalActions, SpecialCodeIndex, Termios, tcgetattr, tcsetattr};

pub struct HostTerminal {
    pub input: OwnedFd,
    pub output: OwnedFd,
    /// The modes before [`Self::enable_raw_mode`].
    pub original_modes: Termios,
}

impl HostTerminal {
    pub fn new(input: BorrowedFd<'_>, output: BorrowedFd<'_>) -> io::Result<Self> {
        let original_modes = tcgetattr(input)?;
        Ok(Self {
            input: input.try_clone_to_owned()?,
            output: output.try_clone_to_owned()?,
            original_modes,
        })
    }

    /// Returns whether this process is in the terminal's foreground.
    pub fn is_foreground(&self) -> bool {
        is_in_foreground(&self.input)
    }

    /// Passes every byte through, so that only the pty's modes have an effect.
    pub fn enable_raw_mode(&self) {
        tcsetattr(&self.input, OptionalActions::Drain, &self.build_raw_modes())
            .log_error("put the terminal in raw mode");
    }

    /// Reverts [`Self::enable_raw_mode`], unless a shell has taken the terminal back and set its own
    /// modes.
    pub fn restore_modes(&self) {
        if self.is_foreground() && self.is_in_raw_mode() {
            tcsetattr(&self.input, OptionalActions::Drain, &self.original_modes)
                .log_error("restore the terminal's modes");
        }
    }

    /// Returns the byte that Ctrl-C sends.
    pub fn interrupt_character(&self) -> u8 {
        self.original_modes.special_codes[SpecialCodeIndex::VINTR]
    }

    fn is_in_raw_mode(&self) -> bool {
        let Some(modes) = tcgetattr(&self.input).log_error("read the terminal's modes") else {
            return false;
        };
        let raw_modes = self.build_raw_modes();
        modes.input_modes == raw_modes.input_modes
            && modes.output_modes == raw_modes.output_modes
            && modes.local_modes == raw_modes.local_modes
    }

    fn build_raw_modes(&self) -> Termios {
        let mut modes = self.original_modes.clone();
        modes.make_raw();
        modes
    }
}
