//! What one input declares, in whichever form it came.

use std::borrow::Cow;

use rustc_hash::FxHashMap;
use wavesmith_ir::{AddressSpace, CallingConvention, Linkage, Visibility};

use crate::Result;
use crate::builtin::Builtin;
use crate::constant::{ConstantId, Constants};
use crate::types::{Ty, Types};

/// An index into [`Unit::symbols`].
pub type SymbolIndex = u32;

#[derive(Clone, Copy)]
pub enum Kind {
    /// It is named, but no declaration has been seen.
    Missing,
    /// A function whose name starts with `llvm.`, if it is one that we know.
    Builtin(Option<Builtin>),
    /// `header` indexes the reader's own list of functions.
    Function {
        header: u32,
        convention: CallingConvention,
        defined: bool,
    },
    Variable(Variable),
    Alias(ConstantId),
}

#[derive(Clone, Copy)]
pub struct Variable {
    pub ty: Ty,
    pub space: AddressSpace,
    pub constant: bool,
    pub align: Option<u32>,
    pub initializer: Option<ConstantId>,
}

pub struct Declaration<'a> {
    pub name: Cow<'a, str>,
    pub linkage: Linkage,
    pub visibility: Visibility,
    pub line: u32,
    pub kind: Kind,
}

impl<'a> Declaration<'a> {
    /// A symbol of which only the name is known.
    pub fn named(name: Cow<'a, str>) -> Self {
        let kind = match name.strip_prefix("llvm.") {
            Some(rest) => Kind::Builtin(Builtin::parse(rest)),
            None => Kind::Missing,
        };
        Self { name, linkage: Linkage::External, visibility: Visibility::Default, line: 0, kind }
    }

    pub fn is_defined(&self) -> bool {
        match self.kind {
            Kind::Missing | Kind::Builtin(_) => false,
            Kind::Function { defined, .. } => defined,
            Kind::Variable(variable) => variable.initializer.is_some(),
            Kind::Alias(_) => true,
        }
    }
}

#[derive(Default)]
pub struct Unit<'a> {
    pub types: Types<'a>,
    pub constants: Constants,
    pub symbols: Vec<Declaration<'a>>,
    /// The symbols in the order of their declarations.
    pub order: Vec<SymbolIndex>,
    /// The processor that the triple names.
    pub processor: Option<String>,
    by_name: FxHashMap<Cow<'a, str>, SymbolIndex>,
}

impl<'a> Unit<'a> {
    /// The symbol of this name, for text, where uses may come before the declaration.
    pub fn symbol_named(&mut self, name: Cow<'a, str>) -> SymbolIndex {
        if let Some(&index) = self.by_name.get(&name) {
            return index;
        }
        let index = self.symbols.len() as SymbolIndex;
        self.symbols.push(Declaration::named(name.clone()));
        self.by_name.insert(name, index);
        index
    }

    /// Checks the triple, and takes from it the width of pointers and the processor.
    pub fn set_triple(&mut self, triple: &str) -> Result<()> {
        let mut parts = triple.split('-');
        let (architecture, system) = (parts.next().unwrap_or(""), parts.nth(1).unwrap_or(""));
        match (architecture, architecture.strip_prefix("amdgpu")) {
            ("", _) => return Ok(()),
            ("r600", _) => {
                self.types.narrow_pointers = true;
                return Ok(());
            }
            ("amdgcn" | "amdgpu", _) => {}
            (_, Some(version)) => self.processor = Some(processor_of_version(version)),
            _ => bail!("the module is for {triple}, which is not an AMD GPU"),
        }
        let is_hsa = matches!(system, "" | "unknown" | "amdhsa");
        ensure!(is_hsa, "the module is for {system}, and only the amdhsa ABI is supported");
        self.types.narrow_pointers = false;
        Ok(())
    }
}

/// `9.0a` is gfx90a. Without a stepping, as in `10.3` and `11`, it is a generic target.
fn processor_of_version(version: &str) -> String {
    match version.split_once('.') {
        Some((major, rest)) if rest.len() == 2 => format!("gfx{major}{rest}"),
        _ => format!("gfx{}-generic", version.replace('.', "-")),
    }
}

/// An alignment in bytes.
pub fn checked_alignment(bytes: u64) -> Result<u32> {
    ensure!(bytes.is_power_of_two(), "the alignment {bytes} is not a power of two");
    Ok(bytes.min(1 << 31) as u32)
}

/// A calling convention by LLVM's number.
pub fn calling_convention(number: u64) -> Result<CallingConvention> {
    Ok(match number {
        0 | 8 | 9 | 75 => CallingConvention::Function,
        76 | 91 => CallingConvention::Kernel,
        87 => CallingConvention::VertexShader,
        89 => CallingConvention::PixelShader,
        _ => bail!("calling convention {number} is not supported"),
    })
}
