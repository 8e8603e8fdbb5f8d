//! The secret that both peers of a connection share.

use std::{fmt, io};

/// Returns bytes from the operating system's cryptographically secure random number generator.
pub fn generate_random_bytes<const N: usize>() -> io::Result<[u8; N]> {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes).map_err(|error| io::Error::other(error.to_string()))?;
    Ok(bytes)
}

/// A secret of 32 random bytes, generated for each start of an agent.
///
/// Pass it in an environment variable or a private file: any process can read a command line.
#[derive(Clone)]
pub struct Token(pub(crate) [u8; 32]);

impl Token {
    /// The environment variable that passes a token to an agent. Jobs do not inherit it.
    pub const ENVIRONMENT_VARIABLE: &str = "BELLJAR_AGENT_TOKEN";

    /// Generates a random token.
    pub fn generate() -> io::Result<Self> {
        generate_random_bytes().map(Self)
    }

    /// Returns the secret in hexadecimal.
    pub fn to_hex(&self) -> String {
        hex::encode(self.0)
    }

    /// Parses the output of [`Self::to_hex`].
    pub fn from_hex(text: &str) -> Option<Self> {
        hex::FromHex::from_hex(text).ok().map(Self)
    }
}

impl fmt::Debug for Token {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("Token(..)")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hex_encoding_round_trips() {
        let token = Token::generate().unwrap();
        assert_eq!(Token::from_hex(&token.to_hex()).unwrap().0, token.0);
    }

    #[test]
    fn generated_tokens_differ() {
        assert_ne!(Token::generate().unwrap().0, Token::generate().unwrap().0);
    }

    #[test]
    fn debug_output_omits_the_secret() {
        assert_eq!(format!("{:?}", Token::generate().unwrap()), "Token(..)");
    }

    #[test]
    fn from_hex_rejects_invalid_text() {
        for text in ["", &"a".repeat(63), &"a".repeat(65), &"+a".repeat(32), &"é".repeat(32)] {
            assert!(Token::from_hex(text).is_none(), "{text}");
        }
        assert!(Token::from_hex(&"a".repeat(64)).is_some());
    }
}
