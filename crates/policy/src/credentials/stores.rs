//! The list of credential stores.

use std::path::PathBuf;

use super::locations::expand_location;
use super::redact::RedactionMode::{self, Empty, EmptyJson, Settings, Ssh, Xml};
use crate::host::HostEnvironment;

/// A description, what stays readable, and locations as [`expand_location`] takes them.
type CredentialStore = (&'static str, RedactionMode, &'static [&'static str]);

/// Calls `visit` with each path at which a store can be, its description and its redaction mode.
pub fn visit_credential_stores(
    host: &HostEnvironment,
    mut visit: impl FnMut(PathBuf, &'static str, RedactionMode),
) {
    for &(description, mode, locations) in STORES.iter().chain(PLATFORM_STORES) {
        for location in locations {
            expand_location(host, location, |path| visit(path, description, mode));
        }
    }
}

#[rustfmt::skip]
const STORES: &[CredentialStore] = &[
    ("SSH keys", Ssh, &[".ssh"]),
    ("encryption keys", Empty, &[
        ".gnupg", "$GNUPGHOME", ".config/sops/age", "$SOPS_AGE_KEY_FILE",
    ]),
    ("cloud logins", Empty, &[
        ".aws", "$AWS_SHARED_CREDENTIALS_FILE", "$AWS_WEB_IDENTITY_TOKEN_FILE",
        ".azure", "$AZURE_CONFIG_DIR",
        ".config/gcloud", "$CLOUDSDK_CONFIG", "$GOOGLE_APPLICATION_CREDENTIALS", ".boto", ".s3cfg",
        ".oci", ".config/doctl", ".config/hcloud", ".config/openstack", ".config/rclone",
        ".fly/config.yml", ".config/.wrangler", ".config/netlify", ".local/share/com.vercel.cli",
        ".config/scw", ".config/linode-cli", ".config/configstore", ".wrangler/config", ".doppler",
        ".supabase/access-token", ".vault-token", ".pgpass", ".my.cnf",
    ]),
    ("cloud logins", EmptyJson, &[
        ".terraform.d/credentials.tfrc.json", ".pulumi/credentials.json", ".railway/config.json",
    ]),
    ("Kubernetes logins", Empty, &[".kube", "$KUBECONFIG"]),
    ("container registry logins", EmptyJson, &[
        ".docker/config.json", "$DOCKER_CONFIG/config.json", ".config/containers/auth.json",
        "$REGISTRY_AUTH_FILE", ".config/helm/registry/config.json",
    ]),
    ("forge logins", Empty, &[
        ".config/gh", "$GH_CONFIG_DIR", ".config/hub", ".config/glab-cli", ".config/tea",
        ".git-credentials", ".config/git/credentials", ".netrc", "_netrc", "$NETRC", ".authinfo",
    ]),
    ("forge logins", Settings, &[".gitconfig", ".config/git/config"]),
    ("package registry tokens", Empty, &[
        ".cargo/credentials.toml", ".cargo/credentials", "$CARGO_HOME/credentials.toml",
        "$CARGO_HOME/credentials", ".gem/credentials", ".local/share/gem/credentials",
        ".config/pypoetry/auth.toml", ".local/share/uv/credentials", ".m2/settings-security.xml",
        ".hex/hex.config",
    ]),
    ("package registry tokens", EmptyJson, &[".composer/auth.json", ".config/composer/auth.json"]),
    ("package registry tokens", Settings, &[
        ".npmrc", "$NPM_CONFIG_USERCONFIG", ".config/pnpm/rc", ".yarnrc", ".yarnrc.yml",
        ".bunfig.toml", ".pypirc", ".config/pip/pip.conf", ".pip/pip.conf", ".config/uv/uv.toml",
        ".cargo/config.toml", "$CARGO_HOME/config.toml", ".gradle/gradle.properties",
        ".terraformrc", ".bundle/config",
    ]),
    ("package registry tokens", Xml, &[".m2/settings.xml", ".nuget/NuGet/NuGet.Config"]),
    ("the display's cookie", Empty, &[".Xauthority", "$XAUTHORITY"]),
    ("shell history", Empty, &[
        ".bash_history", ".zsh_history", ".zhistory", ".histfile", ".sh_history", ".history",
        "$HISTFILE", ".local/share/fish/fish_history", ".local/share/atuin",
        ".config/nushell/history.txt", ".local/share/powershell/PSReadLine",
        ".python_history", ".node_repl_history", ".psql_history", ".mysql_history",
        ".sqlite_history", ".rediscli_history",
    ]),
    ("keyrings", Empty, &[
        ".local/share/keyrings", ".local/share/kwalletd", ".local/share/python_keyring",
        ".password-store", "$PASSWORD_STORE_DIR", ".pki", ".config/op", ".config/1Password",
        ".config/Bitwarden", ".config/Bitwarden CLI",
    ]),
    ("browser profiles", Empty, &[
        ".mozilla", ".config/mozilla", ".librewolf", ".zen", ".thunderbird",
        ".config/google-chrome", ".config/google-chrome-beta", ".config/google-chrome-unstable",
        ".config/chromium", ".config/BraveSoftware", ".config/microsoft-edge", ".config/vivaldi",
        ".config/opera", "snap/firefox", "snap/chromium", ".var/app/org.mozilla.firefox",
        ".var/app/org.chromium.Chromium", ".var/app/com.google.Chrome", ".var/app/com.brave.Browser",
    ]),
];

#[cfg(not(windows))]
const PLATFORM_STORES: &[CredentialStore] = &[];

#[cfg(windows)]
#[rustfmt::skip]
const PLATFORM_STORES: &[CredentialStore] = &[
    ("encryption keys", Empty, &["$APPDATA/gnupg", "$APPDATA/sops/age"]),
    ("cloud logins", Empty, &[
        "$APPDATA/gcloud", "$APPDATA/doctl", "$APPDATA/hcloud", "$APPDATA/rclone",
        "$APPDATA/netlify", "$APPDATA/com.vercel.cli", "$APPDATA/xdg.data/com.vercel.cli",
        "$APPDATA/xdg.config/.wrangler", "$APPDATA/postgresql/pgpass.conf",
        "$LOCALAPPDATA/.IdentityService", "$LOCALAPPDATA/AWSToolkit",
    ]),
    ("cloud logins", EmptyJson, &["$APPDATA/terraform.d/credentials.tfrc.json"]),
    ("container registry logins", EmptyJson, &["$APPDATA/helm/registry/config.json"]),
    ("forge logins", Empty, &["$APPDATA/GitHub CLI", "$LOCALAPPDATA/glab-cli", ".gcm"]),
    ("package registry tokens", Empty, &["$APPDATA/pypoetry/auth.toml", "$APPDATA/uv/credentials"]),
    ("package registry tokens", EmptyJson, &["$APPDATA/Composer/auth.json"]),
    ("package registry tokens", Settings, &[
        "$APPDATA/pip/pip.ini", "pip/pip.ini", "$APPDATA/uv/uv.toml", "$APPDATA/terraform.rc",
        "$LOCALAPPDATA/pnpm/config/rc",
    ]),
    ("package registry tokens", Xml, &["$APPDATA/NuGet/NuGet.Config"]),
    ("shell history", Empty, &[
        "$APPDATA/Microsoft/Windows/PowerShell/PSReadLine", "$APPDATA/nushell/history.txt",
        "$APPDATA/postgresql/psql_history", "$LOCALAPPDATA/clink/clink_history",
    ]),
    ("keyrings", Empty, &[
        "$APPDATA/Microsoft/Credentials", "$LOCALAPPDATA/Microsoft/Credentials",
        "$LOCALAPPDATA/Microsoft/Vault", "$LOCALAPPDATA/1Password/data", "$APPDATA/Bitwarden",
        "$APPDATA/Bitwarden CLI",
    ]),
    ("browser profiles", Empty, &[
        "$APPDATA/Mozilla", "$APPDATA/librewolf", "$APPDATA/zen", "$APPDATA/Thunderbird",
        "$APPDATA/Opera Software", "$LOCALAPPDATA/Google/Chrome/User Data",
        "$LOCALAPPDATA/Google/Chrome Beta/User Data", "$LOCALAPPDATA/Google/Chrome SxS/User Data",
        "$LOCALAPPDATA/Chromium/User Data", "$LOCALAPPDATA/Microsoft/Edge/User Data",
        "$LOCALAPPDATA/BraveSoftware/Brave-Browser/User Data", "$LOCALAPPDATA/Vivaldi/User Data",
    ]),
];
