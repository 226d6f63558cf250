//! Symbols, and the expressions that cannot be reduced to a number when they are read.

use rustc_hash::FxHashMap;
use wavesmith_object::{Binding, RelocationKind, SectionId, SymbolKind, Visibility};

use super::Result;
use super::expression::Operator;
use crate::Place;

/// Forward references and label arithmetic are rare, so this is far above what real files need.
const MAX_NODES: usize = 1 << 22;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Expr {
    Int(i64),
    /// An index into [`Symbols::nodes`].
    Node(u32),
}

#[derive(Clone, Copy, Debug)]
pub enum Node {
    /// A label, or a symbol with no value yet, with the relocation that `@...` asks for.
    Symbol(u32, Option<RelocationKind>),
    Binary(Operator, Expr, Expr),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Definition {
    None,
    Label(SectionId, u64),
    /// Uses before the first assignment get the first value.
    Variable {
        first: Expr,
        last: Expr,
    },
}

#[derive(Clone, Debug)]
pub struct Entry {
    pub name: String,
    pub definition: Definition,
    /// As a directive states it.
    pub binding: Option<Binding>,
    pub visibility: Visibility,
    pub kind: SymbolKind,
    pub size: Option<(Expr, Place)>,
}

impl Entry {
    /// Whether the symbol is the assembler's own, and stays out of the symbol table.
    pub fn is_temporary(&self) -> bool {
        self.name.is_empty() || self.name.starts_with(".L") || self.kind == SymbolKind::Section
    }
}

pub struct Symbols {
    pub entries: Vec<Entry>,
    ids: FxHashMap<String, u32>,
    pub nodes: Vec<Node>,
    /// How often each numeric label has been defined.
    numeric_labels: FxHashMap<u64, u32>,
}

/// The entries of `.amdgcn.next_free_sgpr` and `.amdgcn.next_free_vgpr`.
pub const NEXT_FREE: [usize; 2] = [0, 1];

impl Symbols {
    pub fn new() -> Symbols {
        let mut symbols = Symbols {
            entries: Vec::new(),
            ids: FxHashMap::default(),
            nodes: Vec::new(),
            numeric_labels: FxHashMap::default(),
        };
        for name in [".amdgcn.next_free_sgpr", ".amdgcn.next_free_vgpr"] {
            symbols.entry(name).definition =
                Definition::Variable { first: Expr::Int(0), last: Expr::Int(0) };
        }
        symbols
    }

    fn add(&mut self, name: &str, definition: Definition) -> u32 {
        let (visibility, kind) = (Visibility::Default, SymbolKind::NoType);
        self.entries.push(Entry {
            name: name.into(),
            definition,
            binding: None,
            visibility,
            kind,
            size: None,
        });
        self.entries.len() as u32 - 1
    }

    #[inline]
    pub fn id(&mut self, name: &str) -> u32 {
        if let Some(&id) = self.ids.get(name) {
            return id;
        }
        let id = self.add(name, Definition::None);
        self.ids.insert(name.into(), id);
        id
    }

    pub fn entry(&mut self, name: &str) -> &mut Entry {
        let id = self.id(name);
        &mut self.entries[id as usize]
    }

    pub fn is_defined(&self, name: &str) -> bool {
        self.ids
            .get(name)
            .is_some_and(|&id| self.entries[id as usize].definition != Definition::None)
    }

    pub fn node(&mut self, node: Node) -> Result<Expr> {
        if self.nodes.len() == MAX_NODES {
            return Err(
                "too many expressions depend on labels or on symbols that are not defined yet"
                    .into(),
            );
        }
        self.nodes.push(node);
        Ok(Expr::Node(self.nodes.len() as u32 - 1))
    }

    #[inline]
    pub fn reference(&mut self, name: &str, relocation: Option<RelocationKind>) -> Result<Expr> {
        let id = self.id(name);
        match self.entries[id as usize].definition {
            Definition::Variable { last, .. } if relocation.is_none() => Ok(last),
            _ => self.node(Node::Symbol(id, relocation)),
        }
    }

    /// A nameless label.
    pub fn mark(&mut self, (section, offset): (SectionId, u64)) -> Result<Expr> {
        let id = self.add("", Definition::Label(section, offset));
        self.node(Node::Symbol(id, None))
    }

    /// `1b` or `1f`: the nearest `1:` before or after.
    pub fn numeric_reference(&mut self, number: u64, is_forward: bool) -> Result<Expr> {
        let count = self.numeric_labels.get(&number).copied().unwrap_or(0) + u32::from(is_forward);
        self.reference(&format!(".L{number}#{count}"), None)
    }

    pub fn define_label(&mut self, name: &str, section: SectionId, offset: u64) -> Result<()> {
        let entry = match name.parse::<u64>() {
            Ok(number) => {
                let count =
                    *self.numeric_labels.entry(number).and_modify(|count| *count += 1).or_insert(1);
                self.entry(&format!(".L{number}#{count}"))
            }
            Err(_) => self.entry(name),
        };
        if entry.definition != Definition::None {
            return Err(format!("`{name}` is already defined"));
        }
        entry.definition = Definition::Label(section, offset);
        Ok(())
    }

    /// Lets a section's name stand for its start.
    pub fn name_section(&mut self, name: &str, section: SectionId) {
        let entry = self.entry(name);
        if entry.definition == Definition::None {
            (entry.definition, entry.kind) = (Definition::Label(section, 0), SymbolKind::Section);
        }
    }

    pub fn assign(&mut self, name: &str, last: Expr) -> Result<()> {
        let entry = self.entry(name);
        entry.definition = match entry.definition {
            Definition::None => Definition::Variable { first: last, last },
            Definition::Variable { first, .. } => Definition::Variable { first, last },
            Definition::Label(..) => {
                return Err(format!("`{name}` is a label, and cannot be given a value"));
            }
        };
        Ok(())
    }
}
