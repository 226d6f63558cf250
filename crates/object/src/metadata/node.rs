//! Metadata as a plain tree, the form that MessagePack and the assembler's YAML share.

use rmp::Marker;
use rmp::encode::{self, ByteBuf};

use crate::{Error, Result};

/// Real metadata nests five deep.
const MAX_DEPTH: usize = 64;

#[derive(Debug, Clone, PartialEq)]
pub enum Node {
    Nil,
    Bool(bool),
    /// Wide enough for every signed and unsigned 64-bit value.
    Int(i128),
    Float(f64),
    String(String),
    Array(Vec<Node>),
    Map(Vec<(String, Node)>),
}

impl Node {
    /// Reads the documents of a metadata note. A file linked from several objects has one for
    /// each: their maps are merged, and their lists of kernels and `printf` formats joined.
    pub fn from_msgpack(mut bytes: &[u8]) -> Result<Node> {
        let mut root = read(&mut bytes, 0)?;
        while !bytes.is_empty() {
            root.merge(read(&mut bytes, 0)?);
        }
        Ok(root)
    }

    /// Writes map keys in sorted order, as LLVM does.
    pub fn to_msgpack(&self) -> Vec<u8> {
        let mut out = Encoder::default();
        out.node(self);
        out.finish()
    }

    pub fn get(&self, key: &str) -> Option<&Node> {
        let Node::Map(entries) = self else { return None };
        entries.iter().find(|(known, _)| known == key).map(|(_, value)| value)
    }

    pub fn as_bool(&self) -> Option<bool> {
        if let Node::Bool(value) = self { Some(*value) } else { None }
    }

    pub fn as_u32(&self) -> Option<u32> {
        if let Node::Int(value) = self { u32::try_from(*value).ok() } else { None }
    }

    pub fn as_str(&self) -> Option<&str> {
        if let Node::String(value) = self { Some(value) } else { None }
    }

    pub fn as_array(&self) -> Option<&[Node]> {
        if let Node::Array(items) = self { Some(items) } else { None }
    }

    fn merge(&mut self, other: Node) {
        let (Node::Map(ours), Node::Map(theirs)) = (self, other) else { return };
        for (key, value) in theirs {
            let is_list = key == "amdhsa.kernels" || key == "amdhsa.printf";
            match (ours.iter_mut().find(|(known, _)| *known == key), value) {
                (Some((_, Node::Array(items))), Node::Array(more)) if is_list => items.extend(more),
                (None, value) if is_list => ours.push((key, value)),
                _ => {}
            }
        }
    }
}

fn invalid(cause: impl ToString) -> Error {
    Error::Metadata(cause.to_string())
}

fn read(bytes: &mut &[u8], depth: usize) -> Result<Node> {
    use rmp::decode;
    if depth > MAX_DEPTH {
        return Err(invalid(format!("nested more than {MAX_DEPTH} deep")));
    }
    Ok(match Marker::from_u8(*bytes.first().ok_or_else(|| invalid("cut short"))?) {
        Marker::Null => decode::read_nil(bytes).map(|()| Node::Nil).map_err(invalid)?,
        Marker::True | Marker::False => Node::Bool(decode::read_bool(bytes).map_err(invalid)?),
        Marker::F32 => Node::Float(decode::read_f32(bytes).map_err(invalid)?.into()),
        Marker::F64 => Node::Float(decode::read_f64(bytes).map_err(invalid)?),
        Marker::FixStr(_) | Marker::Str8 | Marker::Str16 | Marker::Str32 => {
            Node::String(read_string(bytes)?)
        }
        Marker::FixArray(_) | Marker::Array16 | Marker::Array32 => {
            let length = decode::read_array_len(bytes).map_err(invalid)?;
            Node::Array((0..length).map(|_| read(bytes, depth + 1)).collect::<Result<_>>()?)
        }
        Marker::FixMap(_) | Marker::Map16 | Marker::Map32 => {
            let length = decode::read_map_len(bytes).map_err(invalid)?;
            let entry = |_| Ok((read_string(bytes)?, read(bytes, depth + 1)?));
            Node::Map((0..length).map(entry).collect::<Result<_>>()?)
        }
        _ => Node::Int(decode::read_int(bytes).map_err(invalid)?),
    })
}

fn read_string(bytes: &mut &[u8]) -> Result<String> {
    let length = rmp::decode::read_str_len(bytes).map_err(invalid)?;
    let text = bytes.split_off(..length as usize).ok_or_else(|| invalid("cut short"))?;
    Ok(String::from_utf8_lossy(text).into_owned())
}

/// MessagePack output, which cannot fail.
#[derive(Default)]
pub(super) struct Encoder(ByteBuf);

impl Encoder {
    pub fn with_capacity(capacity: usize) -> Encoder {
        Encoder(ByteBuf::with_capacity(capacity))
    }

    pub fn finish(self) -> Vec<u8> {
        self.0.into_vec()
    }

    pub fn string(&mut self, text: &str) {
        let _ = encode::write_str(&mut self.0, text);
    }

    pub fn uint(&mut self, value: u64) {
        let _ = encode::write_uint(&mut self.0, value);
    }

    pub fn bool(&mut self, value: bool) {
        let _ = encode::write_bool(&mut self.0, value);
    }

    pub fn array(&mut self, length: usize) {
        let _ = encode::write_array_len(&mut self.0, length as u32);
    }

    pub fn map(&mut self, length: usize) {
        let _ = encode::write_map_len(&mut self.0, length as u32);
    }

    fn node(&mut self, node: &Node) {
        match node {
            Node::Nil => _ = encode::write_nil(&mut self.0),
            Node::Bool(value) => self.bool(*value),
            Node::Int(value @ 0..) => self.uint(*value as u64),
            Node::Int(value) => _ = encode::write_sint(&mut self.0, *value as i64),
            Node::Float(value) => _ = encode::write_f64(&mut self.0, *value),
            Node::String(text) => self.string(text),
            Node::Array(items) => {
                self.array(items.len());
                items.iter().for_each(|item| self.node(item));
            }
            Node::Map(entries) => {
                let mut sorted: Vec<_> = entries.iter().collect();
                sorted.sort_by_key(|(key, _)| key);
                self.map(sorted.len());
                for (key, value) in sorted {
                    self.string(key);
                    self.node(value);
                }
            }
        }
    }
}
