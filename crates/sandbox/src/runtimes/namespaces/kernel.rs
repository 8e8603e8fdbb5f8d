//! The minimum kernel version.

use belljar_common::{Error, ErrorKind, Result};

/// The newest system call that boxes require, `mount_setattr`, was added in 5.12. This is the
/// oldest later version that is still maintained, as the kernel of RHEL 9.
const MIN_KERNEL_VERSION: [u32; 2] = [5, 14];

/// Returns the name of the running kernel, such as `Linux 6.1.0-37-amd64`.
pub fn get_kernel_name() -> String {
    format!("Linux {}", rustix::system::uname().release().to_string_lossy())
}

/// Rejects a kernel that is too old, before a system call fails with an obscure error.
pub fn check_kernel_version() -> Result<()> {
    let kernel_name = get_kernel_name();
    if is_supported_version(&kernel_name) {
        return Ok(());
    }
    let [major, minor] = MIN_KERNEL_VERSION;
    let message = format!("{kernel_name} is too old: boxes need {major}.{minor} or later");
    Err(Error::new(ErrorKind::Unsupported, message).with_hint("upgrade the kernel"))
}

fn is_supported_version(kernel_name: &str) -> bool {
    let digit_groups = kernel_name.split(|character: char| !character.is_ascii_digit());
    let version = digit_groups.filter_map(|digits| digits.parse::<u32>().ok()).take(2);
    version.ge(MIN_KERNEL_VERSION)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn versions_are_compared_as_numbers() {
        for name in ["5.14.0-503.el9.x86_64", "5.15.167.4-microsoft-standard-WSL2", "6.1", "10.0"] {
            assert!(is_supported_version(name), "{name}");
        }
        for name in ["5.13.19", "5.9.16", "5.10.0-32-amd64", "4.18.0-553.el8_10.x86_64"] {
            assert!(!is_supported_version(name), "{name}");
        }
    }
}
