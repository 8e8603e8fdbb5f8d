//! Build tools that coding agents use and that depend on more than a package registry.

use crate::support::{TestEnvironment, should_skip_without_programs};

#[test]
fn package_managers_get_the_store_settings_of_the_host() {
    let environment = TestEnvironment::new();
    let get_store_variables = |assignments: &str| {
        let variables = environment.run_expecting_success(&format!(
            "{assignments} belljar env |
                grep -iE '^(uv_link_mode|(p?npm)_config_store_dir)=' | sort | xargs"
        ));
        environment.abbreviate_home(&variables)
    };
    assert_eq!(
        get_store_variables(""),
        "UV_LINK_MODE=copy pnpm_config_store_dir=~/.local/share/pnpm/store"
    );

    environment.write_file("pnpm-lock.yaml", "");
    assert_eq!(
        get_store_variables("UV_LINK_MODE=clone PNPM_HOME=~/p"),
        "UV_LINK_MODE=clone npm_config_store_dir=~/p/store pnpm_config_store_dir=~/p/store"
    );
    assert_eq!(
        get_store_variables("NPM_CONFIG_STORE_DIR=/own"),
        "NPM_CONFIG_STORE_DIR=/own UV_LINK_MODE=copy"
    );

    environment.write_file("../.npmrc", "store-dir=/own\n");
    assert_eq!(get_store_variables(""), "UV_LINK_MODE=copy");
}

#[test]
fn make_runs_jobs_in_parallel() {
    if should_skip_without_programs(&["make"]) {
        return;
    }
    let environment = TestEnvironment::new();
    // Each job waits for the other.
    let makefile = "\
all:
\t+$(MAKE) a b
a b:
\ttouch $@; until test -e a -a -e b; do sleep 0.01; done
";
    environment.write_file("Makefile", makefile);
    assert_eq!(environment.run_expecting_success("belljar --timeout 60 make -s -j2 2>&1"), "");
    assert_eq!(environment.run_expecting_success("ls | xargs"), "Makefile a b");
}
