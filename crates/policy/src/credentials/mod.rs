//! Credentials: where they are stored, and which parts of their files are not secret.

mod locations;
mod login_files;
mod redact;
pub mod ssh;
mod stores;
mod variables;

pub(crate) use self::login_files::list_known_login_files;
pub use self::redact::RedactionMode;
pub(crate) use self::stores::visit_credential_stores;
pub(crate) use self::variables::is_credential_variable;
