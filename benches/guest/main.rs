//! Compares a Windows Sandbox guest, behind the fake wsb.exe, with the `local` runtime.

#[cfg(windows)]
mod cases;
#[cfg(windows)]
#[path = "../../tests/windows_desktop/suite/fixture.rs"]
#[expect(dead_code, reason = "the tests use the other items")]
mod fixture;
#[cfg(windows)]
#[path = "../support/table.rs"]
mod table;
#[cfg(windows)]
#[path = "../../tests/windows_desktop/wsb/mod.rs"]
#[expect(dead_code, reason = "the tests use the other items")]
mod wsb;

fn main() {
    #[cfg(windows)]
    cases::run_all();
}
