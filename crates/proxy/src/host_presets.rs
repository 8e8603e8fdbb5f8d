//! The presets that `--net-allow` accepts by name. The user documentation calls them sets.

/// The name of each preset, and the hosts that a client of that service connects to.
#[rustfmt::skip]
pub const HOST_PRESETS: &[(&str, &[&str])] = &[
    // Package registries
    ("npm", &["registry.npmjs.org", "registry.yarnpkg.com", "repo.yarnpkg.com"]),
    ("pypi", &["pypi.org", "files.pythonhosted.org"]),
    ("crates", &["crates.io", "index.crates.io", "static.crates.io", "static.rust-lang.org"]),
    ("go", &["proxy.golang.org", "sum.golang.org"]),
    ("maven", &[
        "repo.maven.apache.org", "repo1.maven.org", "plugins.gradle.org",
        "plugins-artifacts.gradle.org",
    ]),
    ("rubygems", &["rubygems.org", "index.rubygems.org"]),
    ("nuget", &["api.nuget.org", "globalcdn.nuget.org"]),
    ("conda", &["conda.anaconda.org", "repo.anaconda.com"]),
    ("github", &["github.com", "api.github.com", "codeload.github.com", "*.githubusercontent.com"]),
    // Model APIs and their authentication servers
    ("anthropic", &[
        "api.anthropic.com", "console.anthropic.com", "claude.ai", "claude.com",
        "platform.claude.com",
    ]),
    ("openai", &["api.openai.com", "auth.openai.com", "chatgpt.com"]),
    ("gemini", &[
        "generativelanguage.googleapis.com", "cloudcode-pa.googleapis.com", "oauth2.googleapis.com",
        "accounts.google.com",
    ]),
    ("opencode", &["opencode.ai", "models.dev"]),
    ("openrouter", &["openrouter.ai"]),
];
