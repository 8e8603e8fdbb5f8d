//! The files that a desktop requires, and the packages that provide them.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use belljar_common::{Error, ErrorKind, Result};

#[derive(Clone, Copy)]
pub struct Dependency {
    file_name: &'static str,
    location: SearchLocation,
    /// The package names in Debian and Ubuntu.
    packages: &'static str,
}

#[derive(Clone, Copy)]
enum SearchLocation {
    /// The absolute entries of `PATH`, followed by `/usr/bin`.
    Path,
    /// The directories in which distributions install the file.
    Directories(&'static [&'static str]),
}

const XORG_MODULES: SearchLocation =
    SearchLocation::Directories(&["/usr/lib/xorg/modules", "/usr/lib64/xorg/modules"]);

pub const XVFB: Dependency = Dependency::on_path("Xvfb", "xvfb");
pub const DBUS_DAEMON: Dependency = Dependency::on_path("dbus-daemon", "dbus-daemon");
pub const XPROP: Dependency = Dependency::on_path("xprop", "x11-utils");
pub const TESSERACT: Dependency = Dependency::on_path("tesseract", "tesseract-ocr");
pub const ATSPI_REGISTRY: Dependency = Dependency {
    file_name: "at-spi2-registryd",
    location: SearchLocation::Directories(&[
        "/usr/libexec",
        "/usr/lib",
        "/usr/lib/at-spi2-core",
        "/usr/libexec/at-spi2",
    ]),
    packages: "at-spi2-core",
};
/// The `Xorg` on `PATH` is a wrapper that permits only users who are logged in at the console.
pub const XORG: Dependency = Dependency {
    file_name: "Xorg",
    location: SearchLocation::Directories(&["/usr/lib/xorg", "/usr/libexec", "/usr/lib"]),
    packages: "xserver-xorg-core",
};
pub const XORG_DUMMY_DRIVER: Dependency = Dependency {
    file_name: "drivers/dummy_drv.so",
    location: XORG_MODULES,
    packages: "xserver-xorg-video-dummy",
};
pub const XORG_INPUTTEST_DRIVER: Dependency = Dependency {
    file_name: "input/inputtest_drv.so",
    location: XORG_MODULES,
    packages: "xserver-xorg-core",
};
pub const JAVA_ATK_WRAPPER: Dependency = Dependency {
    file_name: "java-atk-wrapper.jar",
    location: SearchLocation::Directories(&["/usr/share/java", "/usr/lib64/java-atk-wrapper"]),
    packages: "libatk-wrapper-java libatk-wrapper-java-jni",
};

impl Dependency {
    const fn on_path(file_name: &'static str, packages: &'static str) -> Self {
        Self { file_name, location: SearchLocation::Path, packages }
    }

    fn find_file(&self, search_path: Option<&OsStr>) -> Option<PathBuf> {
        let find_in = |directory: &Path| {
            let path = directory.join(self.file_name);
            path.is_file().then_some(path)
        };
        match self.location {
            SearchLocation::Path => std::env::split_paths(search_path.unwrap_or_default())
                .filter(|directory| directory.is_absolute())
                .find_map(|directory| find_in(&directory))
                .or_else(|| find_in(Path::new("/usr/bin"))),
            SearchLocation::Directories(directories) => {
                directories.iter().map(Path::new).find_map(find_in)
            }
        }
    }
}

/// Returns the path of each dependency. The error names all missing files and their packages.
pub fn find_dependencies<const N: usize>(
    dependencies: [Dependency; N],
    search_path: Option<&OsStr>,
) -> Result<[PathBuf; N]> {
    let paths = dependencies.map(|dependency| dependency.find_file(search_path));
    let mut missing_files = Vec::new();
    let mut missing_packages = Vec::new();
    for (dependency, path) in dependencies.iter().zip(&paths) {
        if path.is_none() {
            missing_files.push(dependency.file_name);
            missing_packages.push(dependency.packages);
        }
    }
    if missing_files.is_empty() {
        return Ok(paths.map(Option::unwrap_or_default));
    }
    missing_packages.dedup();
    let verb = if missing_files.len() == 1 { "is" } else { "are" };
    let message = format!("{} {verb} not installed", missing_files.join(", "));
    let hint = format!("sudo apt install {}", missing_packages.join(" "));
    Err(Error::new(ErrorKind::Unsupported, message).with_hint(hint))
}
