//! Parses a locator in the SDK's syntax, such as `getByRole("button", { name: "Save" }).first()`.

use std::fmt;

use belljar_desktop::{Filter, Role, Selector, SelectorStep, TextMatch};

/// The number of characters of the remaining input that a syntax error quotes.
const MAX_QUOTED_CHARACTERS: usize = 20;
const QUOTES: [char; 3] = ['"', '\'', '`'];

type Result<T> = std::result::Result<T, ParseError>;

#[derive(Debug, PartialEq, Eq)]
pub enum ParseError {
    /// `found` is the start of the remaining input, which is empty at the end of the input.
    UnexpectedInput {
        expected: &'static str,
        found: String,
    },
    UnclosedLiteral {
        delimiter: char,
    },
    InvalidEscape {
        literal: String,
    },
    /// The message of the error from parsing a [`Role`].
    UnknownRole(String),
    UnsupportedCall {
        method: String,
    },
    UnsupportedOption {
        method: String,
        option: String,
    },
    ExpectedText {
        method: String,
    },
}

impl fmt::Display for ParseError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::UnexpectedInput { expected, found } if found.is_empty() => {
                write!(formatter, "expected {expected} at the end of the input")
            }
            Self::UnexpectedInput { expected, found } => {
                write!(formatter, "expected {expected}, found {found:?}")
            }
            Self::UnclosedLiteral { delimiter } => write!(formatter, "missing closing {delimiter}"),
            Self::InvalidEscape { literal } => {
                write!(formatter, "invalid escape sequence in {literal:?}")
            }
            Self::UnknownRole(message) => formatter.write_str(message),
            Self::UnsupportedCall { method } => {
                write!(formatter, "{method} with these arguments does not return a locator")
            }
            Self::UnsupportedOption { method, option } => {
                write!(formatter, "Studio does not support the option {option} of {method}")
            }
            Self::ExpectedText { method } => {
                write!(formatter, "{method} expects a string or a regular expression")
            }
        }
    }
}

impl std::error::Error for ParseError {}

enum Argument {
    String(String),
    Regex(String),
    Number(i32),
    Boolean(bool),
    Object(Vec<(String, Argument)>),
}

/// Parses a chain of calls. Leading identifiers, such as `app.`, are ignored.
pub fn parse_locator(code: &str) -> Result<Selector> {
    let mut parser = Parser { remaining: code.trim().trim_end_matches(';') };
    let mut steps = Vec::new();
    loop {
        let identifier = parser.parse_identifier()?;
        if parser.consume('(') {
            let arguments = parser.parse_list(")", Parser::parse_argument)?;
            steps.extend(convert_call(identifier, arguments)?);
        } else if !steps.is_empty() {
            return Err(parser.syntax_error("("));
        }
        if parser.remaining.trim().is_empty() && !steps.is_empty() {
            return Ok(Selector(steps));
        }
        if !parser.consume('.') {
            return Err(parser.syntax_error("a call such as getByRole(...)"));
        }
    }
}

/// Converts one method call to selector steps.
fn convert_call(method: &str, mut arguments: Vec<Argument>) -> Result<Vec<SelectorStep>> {
    let mut options = CallOptions::new(method, &mut arguments);
    let mut steps = Vec::new();
    match (method, &arguments[..]) {
        ("getByRole", [Argument::String(role)]) => {
            let role = role.parse::<Role>();
            let role = role.map_err(|error| ParseError::UnknownRole(error.to_string()))?;
            steps.push(SelectorStep::Role(role));
            if let Some(name) = options.take_text("name")? {
                steps.push(SelectorStep::Filter(Filter::Name(name)));
            }
        }
        ("getByText", [text]) => steps.push(SelectorStep::Text(options.convert_text(text)?)),
        ("getByLabel", [text]) => steps.push(SelectorStep::Label(options.convert_text(text)?)),
        ("getByPixelText", [text]) => {
            steps.push(SelectorStep::PixelText(options.convert_text(text)?));
        }
        ("getByTestId", [Argument::String(test_id)]) => {
            steps.push(SelectorStep::TestId(test_id.clone()));
        }
        ("getByRef", [Argument::String(element_ref)]) => {
            steps.push(SelectorStep::Ref(element_ref.clone()));
        }
        ("filter", []) => {
            if let Some(text) = options.take_text("hasText")? {
                steps.push(SelectorStep::Filter(Filter::HasText(text)));
            }
            if let Some(text) = options.take_text("hasNotText")? {
                steps.push(SelectorStep::Filter(!Filter::HasText(text)));
            }
        }
        ("inView", []) => steps.push(SelectorStep::Filter(Filter::in_view())),
        ("nth", [Argument::Number(index)]) => steps.push(SelectorStep::Nth(*index)),
        ("first", []) => steps.push(SelectorStep::Nth(0)),
        ("last", []) => steps.push(SelectorStep::Nth(-1)),
        _ => return Err(ParseError::UnsupportedCall { method: method.into() }),
    }
    if let Some((option, _)) = options.unused.into_iter().next() {
        return Err(ParseError::UnsupportedOption { method: method.into(), option });
    }
    Ok(steps)
}

/// The options object of a call.
struct CallOptions<'a> {
    method: &'a str,
    is_exact: bool,
    unused: Vec<(String, Argument)>,
}

impl<'a> CallOptions<'a> {
    /// Removes the options from the end of `arguments`, if the call has any.
    fn new(method: &'a str, arguments: &mut Vec<Argument>) -> Self {
        let unused = match arguments.pop_if(|last| matches!(last, Argument::Object(_))) {
            Some(Argument::Object(properties)) => properties,
            _ => Vec::new(),
        };
        let mut options = Self { method, is_exact: false, unused };
        options.is_exact = matches!(options.take_option("exact"), Some(Argument::Boolean(true)));
        options
    }

    /// As in JavaScript, the last of several properties with the same name applies.
    fn take_option(&mut self, name: &str) -> Option<Argument> {
        let (_, value) = self.unused.extract_if(.., |(key, _)| key == name).last()?;
        Some(value)
    }

    fn take_text(&mut self, name: &str) -> Result<Option<TextMatch>> {
        self.take_option(name).map(|value| self.convert_text(&value)).transpose()
    }

    fn convert_text(&self, argument: &Argument) -> Result<TextMatch> {
        match argument {
            Argument::String(text) if self.is_exact => Ok(TextMatch::exact(text)),
            Argument::String(text) => Ok(TextMatch::Contains(text.clone())),
            Argument::Regex(pattern) => Ok(TextMatch::regex(pattern)),
            _ => Err(ParseError::ExpectedText { method: self.method.into() }),
        }
    }
}

/// A recursive descent parser. White space before a token is skipped.
#[derive(Clone, Copy)]
struct Parser<'a> {
    remaining: &'a str,
}

impl<'a> Parser<'a> {
    /// Consumes `token` if it is next. Returns whether it was.
    fn consume(&mut self, token: char) -> bool {
        let Some(remaining) = self.remaining.trim_start().strip_prefix(token) else { return false };
        self.remaining = remaining;
        true
    }

    fn consume_while(&mut self, predicate: fn(char) -> bool) -> &'a str {
        let input = self.remaining.trim_start();
        self.remaining = input.trim_start_matches(predicate);
        &input[..input.len() - self.remaining.len()]
    }

    /// Consumes the input through the first unescaped `delimiter`, and returns what precedes that.
    fn consume_literal(&mut self, delimiter: char) -> Result<&'a str> {
        let input = self.remaining;
        let mut characters = input.char_indices();
        while let Some((offset, character)) = characters.next() {
            if character == delimiter {
                self.remaining = characters.as_str();
                return Ok(&input[..offset]);
            }
            if character == '\\' {
                characters.next();
            }
        }
        Err(ParseError::UnclosedLiteral { delimiter })
    }

    fn syntax_error(&self, expected: &'static str) -> ParseError {
        let found = self.remaining.trim().chars().take(MAX_QUOTED_CHARACTERS).collect();
        ParseError::UnexpectedInput { expected, found }
    }

    fn parse_identifier(&mut self) -> Result<&'a str> {
        match self.consume_while(char::is_alphabetic) {
            "" => Err(self.syntax_error("an identifier")),
            identifier => Ok(identifier),
        }
    }

    /// Parses comma-separated items through `terminator`. A trailing comma is allowed.
    fn parse_list<T>(
        &mut self,
        terminator: &'static str,
        parse_item: fn(&mut Self) -> Result<T>,
    ) -> Result<Vec<T>> {
        let mut items = Vec::new();
        loop {
            if let Some(remaining) = self.remaining.trim_start().strip_prefix(terminator) {
                self.remaining = remaining;
                return Ok(items);
            }
            items.push(parse_item(self)?);
            if !self.consume(',') && !self.remaining.trim_start().starts_with(terminator) {
                return Err(self.syntax_error(terminator));
            }
        }
    }

    /// Objects do not nest, which bounds the depth of the recursion.
    fn parse_argument(&mut self) -> Result<Argument> {
        if self.consume('{') {
            return Ok(Argument::Object(self.parse_list("}", Self::parse_property)?));
        }
        self.parse_literal()
    }

    fn parse_property(&mut self) -> Result<(String, Argument)> {
        let key = self.parse_identifier()?;
        if !self.consume(':') {
            return Err(self.syntax_error(":"));
        }
        Ok((key.to_owned(), self.parse_literal()?))
    }

    fn parse_literal(&mut self) -> Result<Argument> {
        if self.consume('/') {
            return self.parse_regex();
        }
        for quote in QUOTES {
            if self.consume(quote) {
                return Ok(Argument::String(unescape_string(self.consume_literal(quote)?)?));
            }
        }
        let start = *self;
        let token = self.consume_while(|character| character.is_alphanumeric() || character == '-');
        if let Ok(number) = token.parse() {
            return Ok(Argument::Number(number));
        }
        if let Ok(boolean) = token.parse() {
            return Ok(Argument::Boolean(boolean));
        }
        Err(start.syntax_error("a value"))
    }

    /// Parses what follows the opening slash. Flags that do not affect a match are dropped.
    fn parse_regex(&mut self) -> Result<Argument> {
        let pattern = self.consume_literal('/')?.replace("\\/", "/");
        let all_flags = self.consume_while(char::is_alphabetic);
        let flags: String = all_flags.matches(['i', 'm', 's']).collect();
        if flags.is_empty() {
            return Ok(Argument::Regex(pattern));
        }
        Ok(Argument::Regex(format!("(?{flags}){pattern}")))
    }
}

/// Decodes the contents of a string literal as JSON, whose escapes differ only in the quotes.
fn unescape_string(literal: &str) -> Result<String> {
    let mut json = String::from('"');
    let mut characters = literal.chars();
    while let Some(character) = characters.next() {
        match character {
            '"' => json.push_str("\\\""),
            '\\' => match characters.next() {
                Some(quote @ ('\'' | '`')) => json.push(quote),
                escaped => {
                    json.push('\\');
                    json.extend(escaped);
                }
            },
            _ => json.push(character),
        }
    }
    json.push('"');
    serde_json::from_str(&json).map_err(|_| ParseError::InvalidEscape { literal: literal.into() })
}

#[cfg(test)]
mod tests;
