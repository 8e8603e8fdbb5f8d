//! Validates the paths of a policy, and converts each to a rule.

use std::path::{Path, PathBuf};

use belljar_common::escape::escape_for_display;
use belljar_common::{Error, ErrorKind, Result};
use belljar_sys::paths::resolve_symlinks;

use super::deny_pattern::{DenyPattern, may_be_literal_path};
use super::rule::{Access, Rule};
use crate::capabilities::Capabilities;
use crate::credentials::{list_known_login_files, visit_credential_stores};
use crate::host::HostEnvironment;
use crate::options::EffectivePolicy;
use crate::source::Sourced;

/// Enough for the credential stores of one home directory.
const CREDENTIAL_RULE_CAPACITY: usize = 128;

/// Returns the rules for the project, with `--readonly` and `--allow` applied.
pub fn build_project_rules(
    host: &HostEnvironment,
    state_path: &Path,
    policy: &EffectivePolicy,
) -> Result<Vec<Rule>> {
    const CHANGE_DIRECTORY_HINT: &str =
        "change to the directory that the command works in, or name it with -C";
    let project = &host.project;
    let reject = |kind, reason: &str, hint: &str| {
        let message = format!("{} cannot be a project: {reason}", escape_for_display(project));
        Err(Error::new(kind, message).with_hint(hint))
    };
    if !project.is_dir() {
        return reject(ErrorKind::NotFound, "there is no such directory", CHANGE_DIRECTORY_HINT);
    }
    if project.starts_with(state_path) {
        let reason = "it is in belljar's state directory";
        return reject(ErrorKind::InvalidInput, reason, CHANGE_DIRECTORY_HINT);
    }
    if is_system_path(project) {
        return reject(ErrorKind::InvalidInput, "it belongs to the system", CHANGE_DIRECTORY_HINT);
    }

    let mut rules = build_allow_rules(host, policy)?;
    match (host.contains_home_directory(project), &policy.readonly, rules.first()) {
        (true, None, _) => reject(
            ErrorKind::InvalidInput,
            "your whole home directory would be writable",
            "change to a project's directory, or add --readonly",
        ),
        // Such a project is never writable, so the box's ordinary overlay can hold its writes.
        (true, Some(_), _) => Ok(Vec::new()),
        (false, Some(readonly), _) => {
            Ok(vec![Rule::new(project, Access::Overlay, readonly.source())])
        }
        (false, None, None) => Ok(vec![Rule::new(project, Access::ReadWrite, "the project")]),
        (false, None, Some(first_rule)) => {
            rules.insert(0, Rule::new(project, Access::Overlay, first_rule.source.clone()));
            Ok(rules)
        }
    }
}

fn build_allow_rules(host: &HostEnvironment, policy: &EffectivePolicy) -> Result<Vec<Rule>> {
    let mut rules = Vec::new();
    for allowed in &policy.allow {
        if !host.resolve_target(&allowed.value).starts_with(&host.project) {
            return Err(allowed
                .build_invalid_value_error("it leads outside the project")
                .with_hint("use --share to make a path outside the project writable"));
        }
        rules.push(Rule::new(host.canonicalize(allowed)?, Access::ReadWrite, allowed.source()));
    }
    Ok(rules)
}

pub fn build_share_rules(
    host: &HostEnvironment,
    state_path: &Path,
    policy: &EffectivePolicy,
) -> Result<Vec<Rule>> {
    let build_rule = |shared: &Sourced<PathBuf>| {
        let path = host.canonicalize(shared)?;
        let (reason, hint) = if path.starts_with(&host.project) {
            ("it is inside the project", "leave it out, or use --allow to choose project paths")
        } else if path.starts_with(state_path) {
            ("it is in belljar's state directory", "leave it out")
        } else if is_system_path(&path) {
            ("it belongs to the system", "share the one device or socket that the command needs")
        } else if host.contains_home_directory(&path) {
            ("your whole home directory would be writable", "share a directory inside it")
        } else {
            return Ok(Rule::new(path, Access::ReadWrite, shared.source()));
        };
        Err(shared.build_invalid_value_error(reason).with_hint(hint))
    };
    policy.share.iter().map(build_rule).collect()
}

/// Returns whether each box has its own version of `path`, which the host's must not replace.
fn is_system_path(path: &Path) -> bool {
    ["/proc", "/sys", "/dev/pts"].iter().any(|root| path.starts_with(root))
        || ["/dev", "/run"].iter().any(|directory| path == Path::new(directory))
}

pub fn build_ssh_agent_rule(
    host: &HostEnvironment,
    policy: &EffectivePolicy,
    capabilities: &Capabilities,
) -> Result<Option<Rule>> {
    let Some(request) = &policy.ssh_agent else { return Ok(None) };
    if !capabilities.ssh_agent {
        let message = "cannot use --ssh-agent: this runtime cannot forward the agent's socket";
        return Err(Error::new(ErrorKind::Unenforceable, message)
            .with_hint("use --expose with one key instead"));
    }
    let reason = match host.get_path_variable("SSH_AUTH_SOCK").map(dunce::canonicalize) {
        Some(Ok(socket)) if !socket.is_dir() && !socket.is_file() => {
            return Ok(Some(Rule::new(socket, Access::ReadWrite, request.source())));
        }
        Some(_) => "SSH_AUTH_SOCK does not name a socket",
        None => "SSH_AUTH_SOCK is not set",
    };
    Err(Error::new(ErrorKind::InvalidInput, format!("cannot use --ssh-agent: {reason}"))
        .with_hint("start an agent with `eval \"$(ssh-agent)\"`, and add a key with `ssh-add`"))
}

/// Returns a rule for each path at which a credential store can be, with `--expose` applied.
pub fn build_credential_rules(
    host: &HostEnvironment,
    policy: &EffectivePolicy,
) -> Result<Vec<Rule>> {
    let mut store_rules = Vec::with_capacity(CREDENTIAL_RULE_CAPACITY);
    visit_credential_stores(host, |path, description, mode| {
        store_rules.push(Rule::new(path, Access::Hidden(mode), description));
    });
    if policy.expose.is_empty() {
        return Ok(store_rules);
    }

    let stores: Vec<_> = store_rules.iter().map(|rule| resolve_symlinks(&rule.path)).collect();
    let mut expose_rules = Vec::new();
    for exposed in &policy.expose {
        let path = host.canonicalize(exposed)?;
        let unresolved_path = host.make_absolute(&exposed.value);
        if !stores.iter().any(|store| path.starts_with(store) || unresolved_path.starts_with(store))
        {
            return Err(exposed
                .build_invalid_value_error("it is not a hidden credential store")
                .with_hint(
                    "`belljar --explain` lists the stores; use --share to make a path writable",
                ));
        }
        expose_rules.push(Rule::new(path, Access::Exposed, exposed.source()));
    }

    // A store that is exposed whole gets no rule. A path inside a store gets its own.
    let mut rules = Vec::new();
    for (rule, store) in store_rules.into_iter().zip(&stores) {
        if !expose_rules.iter().any(|expose_rule| expose_rule.path == *store) {
            rules.push(rule);
        }
    }
    rules.extend(expose_rules.into_iter().filter(|rule| !stores.contains(&rule.path)));
    Ok(rules)
}

/// Returns the login files of known agents, and those that the config adds.
pub fn list_login_files(
    host: &HostEnvironment,
    policy: &EffectivePolicy,
    rules: &[Rule],
) -> Result<Vec<Sourced<PathBuf>>> {
    let mut files = list_known_login_files(host);
    for file in &policy.login_files {
        let path = host.make_absolute(&file.value);
        let hides_file =
            |rule: &Rule| matches!(rule.access, Access::Hidden(_)) && path.starts_with(&rule.path);
        if rules.iter().any(hides_file) {
            return Err(file
                .build_invalid_value_error("it is in a hidden store")
                .with_hint("expose that store too"));
        }
        files.push(file.with_value(path));
    }
    Ok(files)
}

/// Converts `--deny` to rules and patterns. Fails if a denied path contains a path that one of
/// `other_rules` grants access to.
pub fn build_deny_rules(
    host: &HostEnvironment,
    policy: &EffectivePolicy,
    other_rules: &[Rule],
) -> Result<(Vec<Rule>, Vec<DenyPattern>)> {
    let mut rules = Vec::new();
    let mut patterns = Vec::new();
    for denied in &policy.deny {
        let globs = DenyPattern::parse(host, denied)?;
        // A name such as `[id].ts` is both a glob and a path. Denying both is the safe choice.
        if globs.is_empty() || may_be_literal_path(host, &denied.value) {
            rules.push(build_deny_rule(host, denied, other_rules)?);
        }
        patterns.extend(globs);
    }
    Ok((rules, patterns))
}

fn build_deny_rule(
    host: &HostEnvironment,
    denied: &Sourced<PathBuf>,
    other_rules: &[Rule],
) -> Result<Rule> {
    let path = host.resolve_path(&denied.value);
    let target = if path.is_symlink() { resolve_symlinks(&path) } else { path.clone() };
    if host.project.starts_with(&target) {
        return Err(denied
            .build_invalid_value_error("the command would have no project to run in")
            .with_hint("deny paths inside or beside the project, or use --readonly"));
    }
    for rule in other_rules {
        let grants_access = matches!(rule.access, Access::ReadWrite | Access::Exposed);
        if grants_access && rule.path.starts_with(&target) && rule.path != target {
            let inner_path = escape_for_display(&rule.path);
            return Err(denied
                .build_invalid_value_error(format_args!(
                    "{inner_path} is inside it ({})",
                    rule.source
                ))
                .with_hint("leave out one of the two"));
        }
    }
    Ok(Rule::new(path, Access::Denied, denied.source()))
}
