//! What the assembler makes: a code object, and where in the text each piece of it came from.

use std::ops::Range;

use wavesmith_isa::{Inst, Target};
use wavesmith_object::{CodeObject, SectionId};

/// The result of [`crate::assemble`].
#[derive(Clone, Debug)]
pub struct Assembly {
    /// Symbols that the text does not define are undefined here, with relocations against them.
    pub object: CodeObject,
    /// What fills the executable sections, in the order of the text. Empty unless
    /// [`crate::Options::trace`] is set.
    pub statements: Vec<Statement>,
    /// Every label, the `.L` ones too, in the order of the text. Empty unless traced.
    pub labels: Vec<Label>,
    /// The main file, and then each file that it includes.
    pub files: Vec<SourceFile>,
    pub expansions: Vec<Expansion>,
    /// The text of each `.warning` and `.print`, with its file and line.
    pub warnings: Vec<String>,
}

#[derive(Clone, Debug)]
pub struct SourceFile {
    pub name: String,
    /// As it was given. The main file's is kept only when traced.
    pub text: String,
}

/// Where a statement is written. Inside a macro, that is the macro's body.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Place {
    /// An index into [`Assembly::files`].
    pub file: u32,
    /// From 1.
    pub line: u32,
    /// An index into [`Assembly::expansions`], unless the main file reaches the line directly.
    pub expansion: Option<u32>,
}

/// One call of a macro, one `.rept`, `.irp` or `.irpc` with all its rounds, or one `.include`.
#[derive(Clone, Debug)]
pub struct Expansion {
    /// The macro's name, or the directive.
    pub name: std::sync::Arc<str>,
    pub call: Place,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Content {
    Instruction,
    /// An instruction whose literal or destination is an expression of labels or undefined symbols.
    SymbolicInstruction,
    /// `.long` and the like, which may well be instructions.
    Data,
    /// What `.p2align` and the like add.
    Padding,
}

/// The bytes that one line adds to an executable section.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Statement {
    pub section: SectionId,
    pub offset: u32,
    pub size: u32,
    pub content: Content,
    /// Where no option fixes the wave size, it follows the lane masks and descriptors in the text.
    pub wave_size: u8,
    pub place: Place,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Label {
    pub name: String,
    pub section: SectionId,
    pub offset: u32,
    pub place: Place,
}

impl Assembly {
    pub fn bytes(&self, statement: &Statement) -> &[u8] {
        &self.object.section(statement.section).bytes[statement.offset as usize..]
            [..statement.size as usize]
    }

    pub fn target(&self, statement: &Statement) -> Target {
        Target { wave_size: statement.wave_size, ..self.object.target }
    }

    /// The instruction of a statement that is one. Labels in it have become numbers, and what a
    /// relocation will fill in is zero.
    pub fn inst(&self, statement: &Statement) -> Option<Inst> {
        let is_instruction =
            matches!(statement.content, Content::Instruction | Content::SymbolicInstruction);
        Inst::decode(self.bytes(statement), self.target(statement))
            .ok()
            .filter(|_| is_instruction)
            .map(|(inst, _)| inst)
    }

    /// The calls that lead to `place`, innermost first.
    pub fn calls(&self, place: Place) -> impl Iterator<Item = &Expansion> {
        calls(&self.expansions, place)
    }
}

pub(crate) fn calls(expansions: &[Expansion], place: Place) -> impl Iterator<Item = &Expansion> {
    let around = |place: Place| place.expansion.map(|index| &expansions[index as usize]);
    std::iter::successors(around(place), move |expansion| around(expansion.call))
}

impl SourceFile {
    /// For each line, the bytes of [`SourceFile::text`] that hold its statement, without labels,
    /// comments and the space round it. Line N is entry N - 1.
    pub fn statement_spans(&self) -> Vec<Range<usize>> {
        let code = crate::scan::blank_comments(&self.text);
        let mut start = 0;
        let span = |line: &str| {
            let mut rest = line.trim_ascii_start();
            while let Some((_, after)) = crate::scan::label(rest) {
                rest = after;
            }
            start += line.len();
            start - rest.len()..start - rest.len() + rest.trim_ascii_end().len()
        };
        code.split_inclusive('\n').map(span).collect()
    }
}
