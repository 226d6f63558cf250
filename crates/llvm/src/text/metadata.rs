//! The syntax of metadata. A node is known by its position in the text, and parsed on demand.

use std::borrow::Cow;

use rustc_hash::FxHashMap;
use wavesmith_ir::Type;

use super::cursor::Cursor;
use crate::Result;
use crate::metadata::{Metadata, NodeId, Operand, Operands};
use crate::types::{Ty, Types};

/// Marks a [`NodeId`] that is the position of a node written in place, not its number.
const IN_PLACE: NodeId = 1 << 31;

pub struct TextMetadata<'a> {
    text: &'a str,
    numbered: FxHashMap<NodeId, u32>,
    named: Vec<(Cow<'a, str>, NodeId)>,
}

impl<'a> Cursor<'a> {
    /// Passes `!N`, or a node written in place.
    #[inline]
    pub fn node(&mut self) -> Result<NodeId> {
        let (number, digits) = self.peek_digits(1);
        if self.peek() == b'!' && digits > 0 && number < IN_PLACE.into() {
            self.advance(1 + digits);
            return Ok(number as NodeId);
        }
        let position = self.at as NodeId | IN_PLACE;
        self.node_kind()?;
        self.skip_brackets()?;
        Ok(position)
    }

    /// Passes what comes before the bracket of a node, and gives its kind; empty for a tuple.
    fn node_kind(&mut self) -> Result<&'a [u8]> {
        self.eat_word("distinct");
        self.expect(b'!')?;
        let kind = self.peek_word();
        self.advance(kind.len());
        if matches!(self.peek(), b'(' | b'{') { Ok(kind) } else { self.unexpected("metadata") }
    }

    fn metadata_operand(&mut self) -> Result<Operand<'a>> {
        if self.peek() == b'!' {
            return Ok(match self.peek_at(1) {
                b'"' => Operand::String(self.name()?),
                _ => Operand::Node(self.node()?),
            });
        }
        if self.eat_word("null") {
            return Ok(Operand::Other);
        }
        if let Ty::Plain(ty) = self.ty(&mut Types::default())? {
            if self.eat_word("poison") || self.eat_word("undef") {
                return Ok(Operand::Undefined(ty));
            }
            if let Some(bits) = self.literal(ty)? {
                return Ok(match ty {
                    Type::F32 => Operand::Float(f32::from_bits(bits as u32)),
                    _ => Operand::Int(bits as u64 & ty.element_mask()),
                });
            }
        }
        self.skip_field()?;
        Ok(Operand::Other)
    }

    /// Passes everything up to the next comma or closing bracket.
    fn skip_field(&mut self) -> Result<()> {
        while !matches!(self.peek(), b',' | b')' | b'}') {
            self.skip_brackets()?;
        }
        Ok(())
    }
}

impl<'a> TextMetadata<'a> {
    pub fn new(text: &'a str) -> Self {
        Self { text, numbered: FxHashMap::default(), named: Vec::new() }
    }

    /// Notes where the definition that comes next is, and passes it.
    pub fn index(&mut self, cursor: &mut Cursor<'a>) -> Result<()> {
        if cursor.peek_at(1).is_ascii_digit() {
            let number = cursor.node()?;
            cursor.expect(b'=')?;
            ensure!(
                self.numbered.insert(number, cursor.at as u32).is_none(),
                "!{number} is defined twice"
            );
        } else {
            let name = cursor.name()?;
            cursor.expect(b'=')?;
            self.named.push((name, cursor.at as NodeId | IN_PLACE));
        }
        cursor.node_kind()?;
        cursor.skip_definition()
    }

    /// The kind of a node, and a cursor on its bracket.
    fn open(&self, node: NodeId) -> Result<(&'a [u8], Cursor<'a>)> {
        let position = match self.numbered.get(&node) {
            Some(&position) => position,
            None if node & IN_PLACE != 0 => node & !IN_PLACE,
            None => bail!("!{node} is not defined"),
        };
        let mut cursor = Cursor::new(self.text, position as usize, 0);
        Ok((cursor.node_kind()?, cursor))
    }

    /// Calls `read` on each field of a debug node; it may leave the value unread.
    fn fields(
        &self,
        node: NodeId,
        mut read: impl FnMut(&[u8], &mut Cursor<'a>) -> Result<()>,
    ) -> Result<()> {
        self.open(node)?.1.list(b'(', b')', |cursor| {
            let name = cursor.peek_word();
            cursor.advance(name.len());
            cursor.expect(b':')?;
            read(name, cursor)?;
            cursor.skip_field()
        })
    }

    /// The scope, line and column of a `DILocation`.
    pub fn location(&self, node: NodeId) -> Result<(NodeId, u32, u32)> {
        let (mut scope, mut line, mut column) = (None, 0, 0);
        self.fields(node, |name, cursor| {
            match name {
                b"line" => line = cursor.number()? as u32,
                b"column" => column = cursor.number()? as u32,
                b"scope" => scope = Some(cursor.node()?),
                _ => {}
            }
            Ok(())
        })?;
        let Some(scope) = scope else { bail!("a debug location must have a scope") };
        Ok((scope, line, column))
    }
}

impl<'a> Metadata<'a> for TextMetadata<'a> {
    fn operands(&self, node: NodeId) -> Result<Operands<'a>> {
        let (kind, mut cursor) = self.open(node)?;
        let mut operands = Operands::new();
        if kind.is_empty() {
            cursor.list(b'{', b'}', |cursor| {
                operands.push(cursor.metadata_operand()?);
                Ok(())
            })?;
        }
        Ok(operands)
    }

    fn named(&self, name: &str) -> Result<Operands<'a>> {
        match self.named.iter().find(|it| it.0 == name) {
            Some(&(_, node)) => self.operands(node),
            None => Ok(Operands::new()),
        }
    }

    fn line_of_function(&self, scope: NodeId) -> Result<u32> {
        let mut line = 0;
        self.fields(scope, |name, cursor| {
            if name == b"line" {
                line = cursor.number()? as u32;
            }
            Ok(())
        })?;
        Ok(line)
    }

    fn file_of_scope(&self, scope: NodeId) -> Result<Option<(String, String)>> {
        let mut file = None;
        self.fields(scope, |name, cursor| {
            if name == b"file" && cursor.peek() == b'!' {
                file = Some(cursor.node()?);
            }
            Ok(())
        })?;
        let Some(file) = file else { return Ok(None) };
        let mut path = (String::new(), String::new());
        self.fields(file, |name, cursor| {
            match name {
                b"directory" => path.0 = cursor.string()?.into_owned(),
                b"filename" => path.1 = cursor.string()?.into_owned(),
                _ => {}
            }
            Ok(())
        })?;
        Ok(Some(path))
    }
}
