//! Reads the YAML of a metadata block.

use saphyr_parser::{Event, Parser, ScalarStyle};
use wavesmith_object::metadata::Node;

/// Real metadata nests five deep.
const MAX_DEPTH: usize = 32;
/// The keys whose values are text, even where they read as numbers or truth values.
const TEXT_KEYS: [&str; 5] = [".name", ".symbol", ".type_name", ".language", ".vec_type_hint"];

/// The document, or the line (from 1) and cause of an error.
pub fn parse(text: &str) -> Result<Node, (u32, String)> {
    // Each open collection, with the key that waits for its value.
    let mut open: Vec<(Node, Option<String>)> = Vec::new();
    // LLVM lets the markers of a document be indented, and the text after them be less so.
    let lines =
        text.lines().map(|line| if matches!(line.trim(), "---" | "...") { "" } else { line });
    let text = lines.map(|line| line.replace('\t', " ") + "\n").collect::<String>();
    for event in Parser::new_from_str(&text) {
        let (event, span) =
            event.map_err(|error| (error.marker().line() as u32, error.info().to_string()))?;
        let refuse = |message: &str| Err((span.start.line() as u32, message.to_string()));
        let node = match event {
            Event::SequenceStart(..) | Event::MappingStart(..) if open.len() == MAX_DEPTH => {
                return refuse("it is nested too deep");
            }
            Event::SequenceStart(..) | Event::MappingStart(..) => {
                open.push((
                    if matches!(event, Event::SequenceStart(..)) {
                        Node::Array(Vec::new())
                    } else {
                        Node::Map(Vec::new())
                    },
                    None,
                ));
                continue;
            }
            Event::SequenceEnd | Event::MappingEnd => {
                open.pop().map_or(Node::Nil, |(node, _)| node)
            }
            Event::Scalar(value, style, _, tag) => {
                let wants_text = matches!(open.last(), Some((Node::Map(_), key)) if key.as_ref().is_none_or(|key| TEXT_KEYS.contains(&key.as_str())));
                let is_text = wants_text
                    || style != ScalarStyle::Plain
                    || tag.is_some_and(|tag| tag.suffix == "str");
                if is_text { Node::String(value.into_owned()) } else { scalar(&value) }
            }
            Event::Alias(_) => return refuse("aliases are not supported"),
            _ => continue,
        };
        match (open.last_mut(), node) {
            (None, root @ Node::Map(_)) => return Ok(root),
            (Some((Node::Array(items), _)), node) => items.push(node),
            (Some((Node::Map(entries), key @ Some(_))), node) => {
                entries.extend(key.take().map(|key| (key, node)))
            }
            (Some((_, key)), Node::String(name)) => *key = Some(name),
            _ => return refuse("expected a map with names for keys"),
        }
    }
    Err((1, "it is empty".into()))
}

fn scalar(text: &str) -> Node {
    let digits = text.strip_prefix('-').unwrap_or(text);
    match (text, wavesmith_isa::integer_prefix(digits)) {
        (_, Some((value, length))) if length == digits.len() => {
            Node::Int(i128::from(value as u64) * if digits == text { 1 } else { -1 })
        }
        ("true", _) => Node::Bool(true),
        ("false", _) => Node::Bool(false),
        ("~", _) => Node::Nil,
        _ => text
            .parse()
            .ok()
            .filter(|value: &f64| value.is_finite())
            .map_or_else(|| Node::String(text.into()), Node::Float),
    }
}
