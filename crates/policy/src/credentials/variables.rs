//! The list of environment variables that hold credentials.

use std::ffi::OsStr;

use bstr::ByteSlice;

use super::redact::is_bundler_login;

/// Cloud, forge and registry credentials, matched in any letter case. `*` matches any text.
/// The keys of model APIs are not listed, because an agent cannot work without its key.
#[rustfmt::skip]
const CREDENTIAL_VARIABLES: &[&str] = &[
    // Clouds and infrastructure
    "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN", "AWS_SECURITY_TOKEN",
    "AWS_CONTAINER_AUTHORIZATION_TOKEN", "AWS_CONTAINER_CREDENTIALS_*",
    "AZURE_CLIENT_SECRET", "AZURE_CLIENT_CERTIFICATE_PASSWORD", "AZURE_PASSWORD",
    "AZURE_STORAGE_KEY", "AZURE_STORAGE_CONNECTION_STRING", "AZURE_STORAGE_SAS_TOKEN",
    "ARM_CLIENT_SECRET", "ARM_ACCESS_KEY", "ARM_SAS_TOKEN",
    "GOOGLE_CREDENTIALS", "GOOGLE_OAUTH_ACCESS_TOKEN", "CLOUDSDK_AUTH_ACCESS_TOKEN",
    "CLOUDFLARE_API_TOKEN", "CLOUDFLARE_API_KEY", "CF_API_TOKEN", "CF_API_KEY",
    "DIGITALOCEAN_TOKEN", "DIGITALOCEAN_ACCESS_TOKEN", "HCLOUD_TOKEN", "LINODE_TOKEN",
    "LINODE_CLI_TOKEN", "SCW_SECRET_KEY", "OS_PASSWORD", "HEROKU_API_KEY", "FLY_API_TOKEN",
    "FLY_ACCESS_TOKEN", "VERCEL_TOKEN", "NETLIFY_AUTH_TOKEN", "RAILWAY_TOKEN", "FIREBASE_TOKEN",
    "SUPABASE_ACCESS_TOKEN", "PULUMI_ACCESS_TOKEN", "TF_TOKEN_*", "TFE_TOKEN",
    "VAULT_TOKEN", "CONSUL_HTTP_TOKEN", "NOMAD_TOKEN", "DOPPLER_TOKEN",
    "OP_SERVICE_ACCOUNT_TOKEN", "OP_SESSION_*", "BW_SESSION", "SOPS_AGE_KEY",
    // Forges
    "GH_TOKEN", "GH_ENTERPRISE_TOKEN", "GITHUB_TOKEN", "GITHUB_PAT", "GITHUB_*_TOKEN",
    "HOMEBREW_GITHUB_API_TOKEN", "ACTIONS_RUNTIME_TOKEN", "ACTIONS_ID_TOKEN_REQUEST_TOKEN",
    "GL_TOKEN", "GITLAB_TOKEN", "GITLAB_*_TOKEN", "CI_JOB_TOKEN", "CI_REGISTRY_PASSWORD",
    "BITBUCKET_TOKEN", "BITBUCKET_APP_PASSWORD", "GITEA_TOKEN", "FORGEJO_TOKEN",
    "AZURE_DEVOPS_EXT_PAT", "SYSTEM_ACCESSTOKEN",
    // Registries
    "NPM_TOKEN", "NPM_AUTH_TOKEN", "NODE_AUTH_TOKEN", "NPM_CONFIG_*_AUTH",
    "NPM_CONFIG_*_AUTHTOKEN", "NPM_CONFIG_*_PASSWORD", "YARN_NPM_AUTH_*",
    "CARGO_REGISTRY_TOKEN", "CARGO_REGISTRIES_*_TOKEN",
    "PYPI_TOKEN", "PYPI_API_TOKEN", "TWINE_PASSWORD", "UV_PUBLISH_TOKEN", "UV_PUBLISH_PASSWORD",
    "UV_INDEX_*_PASSWORD", "POETRY_PYPI_TOKEN_*", "POETRY_HTTP_BASIC_*_PASSWORD",
    "GEM_HOST_API_KEY", "NUGET_API_KEY", "HEX_API_KEY", "COMPOSER_AUTH",
    "DOCKER_PASSWORD", "DOCKER_AUTH_CONFIG", "DOCKERHUB_TOKEN",
];

/// Returns whether the variable `name` is withheld from commands.
pub fn is_credential_variable(name: &OsStr) -> bool {
    let name = name.as_encoded_bytes().to_ascii_uppercase();
    let matches_name = |pattern: &&str| {
        // Every run tests every variable, and two bytes rule out nearly all patterns.
        if pattern.as_bytes().first_chunk::<2>() != name.first_chunk() {
            return false;
        }
        match pattern.split_once('*') {
            Some((prefix, suffix)) => name.starts_with_str(prefix) && name.ends_with_str(suffix),
            None => name == pattern.as_bytes(),
        }
    };
    CREDENTIAL_VARIABLES.iter().any(matches_name) || is_bundler_login(&name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn credentials_are_withheld() {
        for name in [
            "GH_TOKEN",
            "CARGO_REGISTRIES_WORK_TOKEN",
            "npm_config_//host/:_authToken",
            "BUNDLE_G__TEST",
        ] {
            assert!(is_credential_variable(name.as_ref()), "{name}");
        }
    }

    #[test]
    fn settings_and_model_keys_are_passed() {
        for name in [
            "ANTHROPIC_API_KEY",
            "OPENAI_API_KEY",
            "AWS_REGION",
            "npm_config_registry",
            "BUNDLE_PATH",
        ] {
            assert!(!is_credential_variable(name.as_ref()), "{name}");
        }
    }
}
