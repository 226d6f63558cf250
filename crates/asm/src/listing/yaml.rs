//! The metadata, as the YAML that LLVM's assembler reads.

use std::fmt::{Result, Write};

use wavesmith_object::metadata::Node;

use super::Listing;

impl Listing<'_> {
    pub(super) fn metadata(&mut self) -> Result {
        if self.object.metadata.is_empty() {
            return Ok(());
        }
        match Node::from_msgpack(&self.object.metadata) {
            Ok(root) => {
                self.out += "\n\t.amdgpu_metadata\n---";
                write_node(&mut self.out, &root, 0, false)?;
                writeln!(self.out, "\n...\n\t.end_amdgpu_metadata")
            }
            Err(error) => writeln!(self.out, "\n\t; the metadata is left out: {error}"),
        }
    }
}

/// Writes a value after its key or dash. A collection that `follows_dash` starts on that line.
fn write_node(out: &mut String, node: &Node, indent: usize, follows_dash: bool) -> Result {
    let start = |out: &mut String, index: usize| {
        if index == 0 && follows_dash { write!(out, " ") } else { write!(out, "\n{:indent$}", "") }
    };
    match node {
        Node::Nil => write!(out, " !nil ~"),
        Node::Bool(value) => write!(out, " {value}"),
        Node::Int(value) => write!(out, " {value}"),
        Node::Float(value) => write!(out, " {value:?}"),
        Node::String(text) if is_plain(text) => write!(out, " {text}"),
        Node::String(text) => write!(out, " !str {}", escaped(text)),
        Node::Array(items) if items.is_empty() => write!(out, " []"),
        Node::Map(entries) if entries.is_empty() => write!(out, " {{}}"),
        Node::Array(items) => items.iter().enumerate().try_for_each(|(index, item)| {
            start(out, index)?;
            out.push('-');
            write_node(out, item, indent + 2, true)
        }),
        Node::Map(entries) => entries.iter().enumerate().try_for_each(|(index, (key, value))| {
            start(out, index)?;
            write!(out, "{}:", if is_plain(key) { key.clone() } else { escaped(key) })?;
            write_node(out, value, indent + 2, false)
        }),
    }
}

/// Whether the text reads as itself with no quotes and no tag.
fn is_plain(text: &str) -> bool {
    const OTHER_TYPES: [&str; 14] = [
        "y", "n", "yes", "no", "on", "off", "true", "false", "null", "nan", "inf", "infinity",
        ".inf", ".nan",
    ];
    text.trim_start_matches('.')
        .starts_with(|first: char| first.is_ascii_alphabetic() || first == '_')
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_.-".contains(&byte))
        && !OTHER_TYPES.iter().any(|word| word.eq_ignore_ascii_case(text))
        && !text.starts_with(".end_amdgpu_metadata")
}

/// In double quotes, with escapes too for what an assembler would take for a comment.
fn escaped(text: &str) -> String {
    let escape = |character: char| match character {
        '"' | '\\' | ';' | '/' | '#' | '\0'..' ' | '\x7f' => {
            format!("\\x{:02x}", u32::from(character))
        }
        _ => character.into(),
    };
    format!("\"{}\"", text.chars().map(escape).collect::<String>())
}
