//! Cuts the text after a macro's name into arguments, as LLVM does.

use super::{Assembler, Result};
use crate::scan;

/// An operator binds the pieces on both sides of it into one argument, across spaces.
fn starts_with_operator(text: &str) -> bool {
    match text.as_bytes() {
        [b'.', next, ..] => !scan::is_name_byte(*next),
        [first, ..] => b"+-~/*.=|^&!<>".contains(first),
        [] => false,
    }
}

/// The argument that starts `text`, without quotes and outer spaces, and the rest from its separator.
pub fn plain_argument(mut text: &str) -> Result<(String, &str)> {
    let (mut argument, mut depth) = (String::new(), 0);
    loop {
        if depth == 0 {
            let after_space = text.trim_ascii_start();
            if starts_with_operator(after_space) {
                argument += &after_space[..1];
                text = after_space[1..].trim_ascii_start();
                continue;
            }
            if after_space.len() < text.len() || text.is_empty() || text.starts_with(',') {
                return Ok((argument, after_space));
            }
        }
        let length = match text.as_bytes() {
            [] => return Err("an argument has a `(` with no `)`".into()),
            bytes @ [b'"', ..] => {
                scan::string_length(bytes).ok_or("an argument has a string with no end")?
            }
            _ => scan::word(text).0.len().max(1),
        };
        let (piece, rest) = text.split_at(length);
        depth += i32::from(piece == "(") - i32::from(piece == ")" && depth > 0);
        argument += if piece.starts_with('"') { &piece[1..length - 1] } else { piece };
        text = rest;
    }
}

/// `<text>`, in which `!` escapes the next character.
fn bracketed(text: &str) -> Option<(String, &str)> {
    let (mut argument, mut characters) = (String::new(), text.strip_prefix('<')?.chars());
    loop {
        match characters.next()? {
            '>' => return Some((argument, characters.as_str().trim_ascii_start())),
            '!' => argument.push(characters.next()?),
            character => argument.push(character),
        }
    }
}

impl Assembler<'_> {
    /// The next argument, and the text of those after it.
    pub(super) fn argument<'t>(&mut self, text: &'t str) -> Result<(String, &'t str)> {
        let (argument, rest) = if self.is_altmacro
            && let Some(expression) = text.strip_prefix('%')
        {
            self.known_prefix(expression).map(|(value, rest)| (value.to_string(), rest))?
        } else if self.is_altmacro
            && let Some(read) = bracketed(text)
        {
            read
        } else {
            plain_argument(text)?
        };
        Ok((argument, rest.strip_prefix(',').unwrap_or(rest).trim_ascii_start()))
    }
}
