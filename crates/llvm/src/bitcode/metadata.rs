//! Blocks of metadata, of which tuples, strings, numbers and the files of scopes are kept.

use wavesmith_ir::Type;

use super::stream::{Bits, Fields, Records, text};
use crate::Result;
use crate::constant::{Constant, Constants, Form};
use crate::metadata::{Metadata, NodeId, Operand, Operands};
use crate::types::Ty;

const VALUE: u64 = 2;
const TUPLE: u64 = 3;
const NAME: u64 = 4;
const DISTINCT_TUPLE: u64 = 5;
const KIND: u64 = 6;
const NAMED_TUPLE: u64 = 10;
const FILE: u64 = 16;
const SUBPROGRAM: u64 = 21;
const LEXICAL_BLOCK: u64 = 22;
const LEXICAL_BLOCK_FILE: u64 = 23;
const STRINGS: u64 = 35;
const GLOBAL_ATTACHMENT: u64 = 36;
const INDEX_OFFSET: u64 = 38;
const INDEX: u64 = 39;

/// One more than the number of a node, and 0 for none.
type Reference = u64;

enum Node<'a> {
    String(&'a [u8]),
    Int(u64),
    Float(f32),
    Undefined(Type),
    Tuple(Vec<Reference>),
    Scope { file: Reference, line: u32 },
    File { name: Reference, directory: Reference },
    Other,
}

#[derive(Default)]
pub struct MetadataTable<'a> {
    nodes: Vec<Node<'a>>,
    named: Vec<(String, Vec<Reference>)>,
}

impl<'a> MetadataTable<'a> {
    pub fn len(&self) -> usize {
        self.nodes.len()
    }

    /// Forgets the nodes that belonged to a function.
    pub fn truncate(&mut self, length: usize) {
        self.nodes.truncate(length);
    }

    pub fn read(&mut self, mut records: Records<'a>, constants: &Constants) -> Result<()> {
        let mut name = String::new();
        while let Some(code) = records.next_record()? {
            let mut fields = Fields(&records.fields);
            match code {
                NAME => name = text(fields.0),
                NAMED_TUPLE => {
                    let operands = fields.0.iter().map(|node| node.wrapping_add(1)).collect();
                    self.named.push((std::mem::take(&mut name), operands));
                }
                STRINGS => self.read_strings(fields.array()?, records.blob)?,
                KIND | GLOBAL_ATTACHMENT | INDEX_OFFSET | INDEX => {}
                _ => self.nodes.push(node(code, fields, constants)?),
            }
        }
        Ok(())
    }

    /// The blob holds the lengths, then from `offset` the characters.
    fn read_strings(&mut self, [count, offset]: [u64; 2], blob: &'a [u8]) -> Result<()> {
        let damaged =
            || crate::fault(format_args!("the bitcode is damaged: a string is cut short"));
        let (lengths, mut characters) =
            blob.split_at_checked(offset as usize).ok_or_else(damaged)?;
        let mut lengths = Bits::new(lengths);
        for _ in 0..count {
            let string =
                characters.split_off(..lengths.variable(6)? as usize).ok_or_else(damaged)?;
            self.nodes.push(Node::String(string));
        }
        Ok(())
    }

    fn get(&self, reference: Reference) -> &Node<'a> {
        self.nodes.get((reference as usize).wrapping_sub(1)).unwrap_or(&Node::Other)
    }

    fn operand(&self, &reference: &Reference) -> Operand<'a> {
        match *self.get(reference) {
            Node::String(bytes) => Operand::String(String::from_utf8_lossy(bytes)),
            Node::Int(number) => Operand::Int(number),
            Node::Float(number) => Operand::Float(number),
            Node::Undefined(ty) => Operand::Undefined(ty),
            Node::Tuple(_) => Operand::Node(reference as NodeId - 1),
            _ => Operand::Other,
        }
    }

    fn string(&self, reference: Reference) -> String {
        match self.operand(&reference) {
            Operand::String(string) => string.into_owned(),
            _ => String::new(),
        }
    }
}

fn node<'a>(code: u64, mut fields: Fields<'_>, constants: &Constants) -> Result<Node<'a>> {
    Ok(match code {
        TUPLE | DISTINCT_TUPLE => Node::Tuple(fields.0.to_vec()),
        SUBPROGRAM => fields
            .array()
            .map(|[_, _, _, _, file, line]| Node::Scope { file, line: line as u32 })?,
        LEXICAL_BLOCK | LEXICAL_BLOCK_FILE => Node::Scope { file: fields.take(3)?[2], line: 0 },
        FILE => fields.array().map(|[_, name, directory]| Node::File { name, directory })?,
        VALUE => match constants.0.get(fields.take(2)?[1] as usize) {
            Some(&Constant { ty: Ty::Plain(ty), ref form }) => match (form, ty) {
                (&Form::Bits(bits), Type::F32) => Node::Float(f32::from_bits(bits as u32)),
                (&Form::Bits(bits), _) => Node::Int(bits as u64 & ty.element_mask()),
                (Form::Zero, _) => Node::Int(0),
                (Form::Undef, _) => Node::Undefined(ty),
                _ => Node::Other,
            },
            _ => Node::Other,
        },
        _ => Node::Other,
    })
}

impl<'a> Metadata<'a> for MetadataTable<'a> {
    fn operands(&self, node: NodeId) -> Result<Operands<'a>> {
        Ok(match self.get(Reference::from(node) + 1) {
            Node::Tuple(operands) => operands.iter().map(|it| self.operand(it)).collect(),
            _ => Operands::new(),
        })
    }

    fn named(&self, name: &str) -> Result<Operands<'a>> {
        let operands = self.named.iter().filter(|it| it.0 == name).flat_map(|it| &it.1);
        Ok(operands.map(|it| self.operand(it)).collect())
    }

    fn line_of_function(&self, scope: NodeId) -> Result<u32> {
        Ok(match *self.get(Reference::from(scope) + 1) {
            Node::Scope { line, .. } => line,
            _ => 0,
        })
    }

    fn file_of_scope(&self, scope: NodeId) -> Result<Option<(String, String)>> {
        if let Node::Scope { file, .. } = *self.get(Reference::from(scope) + 1)
            && let Node::File { name, directory } = *self.get(file)
        {
            return Ok(Some((self.string(directory), self.string(name))));
        }
        Ok(None)
    }
}
