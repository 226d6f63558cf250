//! Joins the inputs into one module, reading only what its roots reach.
//!
//! The roots are the kernels of every input, and whatever the first input exports. The other
//! inputs are libraries: what is taken from them becomes internal.

use std::collections::VecDeque;

use rustc_hash::{FxHashMap, FxHashSet};
use wavesmith_ir::{
    AddressSpace, Builder, CallingConvention, Function, Global, Intrinsic, Linkage, Module, Op,
    SourceLocation, Symbol, Type, Visibility,
};

use crate::attributes::{FunctionAttributes, NamedTarget};
use crate::budget::Budget;
use crate::constant::Form;
use crate::metadata::{self, Metadata};
use crate::unit::{Declaration, Kind, SymbolIndex, Unit, Variable};
use crate::{MAX_NESTING, Result, at_line, bitcode, initializer, text};

/// C++ puts these in the tables of classes, for methods that must never be called.
const TRAPPING_FUNCTIONS: [&str; 2] = ["__cxa_pure_virtual", "__cxa_deleted_virtual"];

#[derive(Clone, Copy)]
pub enum Input<'a> {
    Text(&'a str),
    Bitcode(&'a [u8]),
}

/// What is wrong, in which input, and on which of its lines (0 for none).
#[derive(Clone, Debug)]
pub struct InputError {
    pub input: usize,
    pub line: u32,
    pub message: String,
}

#[derive(Clone, Debug, Default)]
pub struct LinkOptions {
    /// Leave undefined symbols as declarations, for a later link.
    pub allow_undefined: bool,
    /// What ROCm's device libraries find in `__oclc_ISA_version`: 9010 for gfx90a.
    pub isa_version: u32,
    /// What they find in `__oclc_wavefrontsize64`.
    pub wave64: bool,
}

/// The syntax of one input, which reads functions when they are asked for.
pub trait Reader<'a> {
    fn metadata(&self) -> &dyn Metadata<'a>;

    fn attributes(&self, header: u32) -> Result<FunctionAttributes>;

    /// Reads a function's signature, attributes and body into `function`.
    fn read_function(
        &mut self,
        header: u32,
        function: Function,
        unit: &mut Unit<'a>,
        linker: &mut Linker,
    ) -> Result<Function>;
}

/// Lines are numbered through all inputs, so that one number says where a value came from.
/// Bitcode has no lines: there each function takes a range of numbers as it is read.
#[derive(Clone, Debug, Default)]
pub struct Origins {
    /// The number before the first of a range, its input, and the function if that is bitcode.
    ranges: Vec<(u32, usize, Option<String>)>,
    last_line: u32,
}

impl Origins {
    /// Says where an error about the linked module belongs.
    pub fn locate(&self, error: wavesmith_ir::Error) -> InputError {
        let wavesmith_ir::Error { line, message } = error;
        match self.ranges[..self.ranges.partition_point(|range| range.0 < line)].last() {
            None => InputError { input: 0, line: 0, message },
            Some(&(base, input, None)) => InputError { input, line: line - base, message },
            Some(&(_, input, Some(ref function))) => {
                InputError { input, line: 0, message: format!("in @{function}: {message}") }
            }
        }
    }

    fn open_range(&mut self, input: usize, function: Option<String>) -> u32 {
        self.ranges.push((self.last_line, input, function));
        self.last_line + 1
    }

    fn locate_in(&self, input: usize, error: wavesmith_ir::Error) -> InputError {
        match error.line {
            0 => InputError { input, line: 0, message: error.message },
            _ => self.locate(error),
        }
    }
}

/// Inputs that have been indexed, and whose function bodies have not been read.
pub struct Inputs<'a> {
    units: Vec<Unit<'a>>,
    readers: Vec<Box<dyn Reader<'a> + 'a>>,
    origins: Origins,
    bytes: usize,
}

impl<'a> Inputs<'a> {
    /// `r600` gives 32-bit pointers to a module that has no triple. There must be an input.
    pub fn open(inputs: &[Input<'a>], r600: bool) -> std::result::Result<Self, InputError> {
        let (units, readers, origins) = Default::default();
        let mut this = Self { units, readers, origins, bytes: 0 };
        for (index, &input) in inputs.iter().enumerate() {
            this.add(input, r600).map_err(|error| this.origins.locate_in(index, *error))?;
        }
        Ok(this)
    }

    fn add(&mut self, input: Input<'a>, r600: bool) -> Result<()> {
        self.bytes += match input {
            Input::Text(text) => text.len(),
            Input::Bitcode(bytes) => bytes.len(),
        };
        let mut unit = Unit::default();
        unit.types.narrow_pointers = r600;
        self.readers.push(match input {
            Input::Text(source) => {
                let first_line = self.origins.open_range(self.units.len(), None);
                let (reader, last_line) = text::index(source, first_line, &mut unit)?;
                self.origins.last_line = last_line;
                Box::new(reader) as Box<dyn Reader<'a>>
            }
            Input::Bitcode(bytes) => Box::new(bitcode::index(bytes, &mut unit)?),
        });
        self.units.push(unit);
        let agrees = self.units[self.units.len() - 1].types.narrow_pointers == self.is_r600();
        ensure!(agrees, "R600 and GCN modules cannot be linked together");
        Ok(())
    }

    /// Whether the modules are for R600, whose pointers all have 32 bits.
    pub fn is_r600(&self) -> bool {
        self.units[0].types.narrow_pointers
    }

    /// What the first input names, in its triple or its first kernel.
    pub fn target(&self) -> NamedTarget {
        let unit = &self.units[0];
        let definitions =
            unit.order.iter().filter_map(|&at| match unit.symbols[at as usize].kind {
                kind @ Kind::Function { header, defined: true, .. } => {
                    Some((!is_kernel(kind), header))
                }
                _ => None,
            });
        // A fault in the attributes is reported when the function is read.
        let attributes = definitions.min().and_then(|it| self.readers[0].attributes(it.1).ok());
        let NamedTarget { processor, modes } = attributes.unwrap_or_default().target;
        NamedTarget { processor: processor.or_else(|| unit.processor.clone()), modes }
    }

    /// Reads what is needed. The module is not verified.
    pub fn link(
        mut self,
        options: &LinkOptions,
    ) -> std::result::Result<(Module, Origins), InputError> {
        let (origins, budget) = (std::mem::take(&mut self.origins), Budget::new(self.bytes));
        let mut linker = Linker { origins, budget, ..Linker::default() };
        match self.link_all(&mut linker, options) {
            Ok(()) => Ok((linker.module, linker.origins)),
            Err(error) => Err(linker.origins.locate_in(linker.input, *error)),
        }
    }

    fn link_all(&mut self, linker: &mut Linker, options: &LinkOptions) -> Result<()> {
        linker.module.processor = self.units[0].processor.clone();
        metadata::describe_module(&mut linker.module, self.readers[0].metadata())?;
        linker.choose_definitions(&self.units)?;
        for (input, unit) in self.units.iter().enumerate() {
            linker.input = input;
            metadata::add_printf_formats(&mut linker.module, self.readers[input].metadata())?;
            linker.add_roots(unit)?;
        }
        while let Some(wanted) = linker.wanted.pop_front() {
            linker.input = wanted.input;
            let declaration = &self.units[wanted.input].symbols[wanted.index as usize];
            at_line(declaration.line, self.read(wanted, linker, options))?;
        }
        linker.module.locations.sort_by_key(|entry| entry.0);
        if self.units.len() > 1 {
            rename_clashes(&mut linker.module);
        }
        Ok(())
    }

    fn read(&mut self, wanted: Wanted, linker: &mut Linker, options: &LinkOptions) -> Result<()> {
        let unit = &mut self.units[wanted.input];
        let declaration = &unit.symbols[wanted.index as usize];
        let &Declaration { mut linkage, mut visibility, line, kind, .. } = declaration;
        let (mut name, defined) = (declaration.name.to_string(), declaration.is_defined());
        if linkage == Linkage::Internal && name.bytes().all(|byte| byte.is_ascii_digit()) {
            name.insert_str(0, "__unnamed_");
        }
        if wanted.input > 0 && defined && !is_kernel(kind) {
            (linkage, visibility) = (Linkage::Internal, Visibility::Default);
        }
        let undefined = |name: &str| {
            let message = format!("undefined symbol @{name}");
            Err(Box::new(wavesmith_ir::Error::new(wanted.line, message)))
        };
        match (kind, wanted.symbol) {
            (Kind::Function { header, convention, .. }, Symbol::Function(id)) => {
                let must_trap = !defined && TRAPPING_FUNCTIONS.contains(&name.as_str());
                if !defined && !must_trap && !options.allow_undefined {
                    return undefined(&name);
                }
                let mut function = Function::default();
                (function.name, function.line, function.convention) = (name, line, convention);
                (function.linkage, function.visibility) = (linkage, visibility);
                let reader = &mut self.readers[wanted.input];
                let mut function = reader.read_function(header, function, unit, linker)?;
                linker.budget.spend_function(&function)?;
                if must_trap {
                    define_as_trap(&mut function);
                }
                linker.module.functions[id] = function;
            }
            (Kind::Variable(variable), Symbol::Global(id)) => {
                let mut global = Global {
                    name,
                    linkage,
                    visibility,
                    line,
                    ..read_variable(variable, unit, linker)?
                };
                if !defined && global.space != AddressSpace::LOCAL {
                    if let Some(value) = control_constant(&global.name, options, &linker.module) {
                        let bytes = value.to_le_bytes().into_iter().take(global.size as usize);
                        global.initializer = Some(bytes.collect());
                        (global.linkage, global.constant) = (Linkage::Internal, true);
                    } else if !options.allow_undefined {
                        return undefined(&global.name);
                    }
                }
                linker.module.globals[id] = global;
            }
            _ => unreachable!("a symbol is made of the kind of its definition"),
        }
        Ok(())
    }
}

fn is_kernel(kind: Kind) -> bool {
    matches!(kind, Kind::Function { convention, .. } if convention != CallingConvention::Function)
}

fn empty_global() -> Global {
    Global {
        name: String::new(),
        linkage: Linkage::External,
        visibility: Visibility::Default,
        space: AddressSpace::GLOBAL,
        constant: false,
        size: 0,
        align: 1,
        initializer: None,
        pointers: Vec::new(),
        line: 0,
    }
}

fn read_variable(variable: Variable, unit: &mut Unit<'_>, linker: &mut Linker) -> Result<Global> {
    let Variable { ty, space, constant, align, initializer } = variable;
    let layout = unit.types.layout(ty)?;
    let align = align.unwrap_or(layout.align);
    let mut global = Global { space, constant, size: layout.size, align, ..empty_global() };
    if let Some(initializer) = initializer {
        let form = &unit.constants.get(initializer)?.form;
        let is_undefined = matches!(form, Form::Undef);
        ensure!(is_undefined || space != AddressSpace::LOCAL, "LDS cannot have an initial value");
        let is_blank = matches!(form, Form::Undef | Form::Zero);
        if space != AddressSpace::LOCAL {
            let stored = if is_blank && !constant { 0 } else { layout.size };
            linker.budget.spend_data(stored.saturating_add(align.into()))?;
        }
        let (bytes, pointers) = initializer::lay_out(unit, linker, ty, initializer)?;
        (global.initializer, global.pointers) = (Some(bytes), pointers);
    }
    Ok(global)
}

fn define_as_trap(function: &mut Function) {
    function.linkage = Linkage::Internal;
    let entry = function.add_block();
    let mut builder = Builder::new(function, entry);
    builder.intrinsic(Intrinsic::Trap, Type::VOID, &[]);
    builder.emit(Op::Unreachable, Type::VOID, &[]);
}

/// The value of a constant that steers ROCm's device libraries, where no input defines it.
fn control_constant(name: &str, options: &LinkOptions, module: &Module) -> Option<u32> {
    Some(match name.strip_prefix("__oclc_")? {
        "ISA_version" if options.isa_version != 0 => options.isa_version,
        "ABI_version" => 100 * u32::from(module.code_object_version.unwrap_or(6)),
        "wavefrontsize64" => options.wave64.into(),
        "wavefrontsize_log2" => 5 + u32::from(options.wave64),
        "correctly_rounded_sqrt32" => 1,
        "daz_opt" | "finite_only_opt" | "unsafe_math_opt" => 0,
        _ => return None,
    })
}

/// Internal symbols of different inputs may have one name.
fn rename_clashes(module: &mut Module) {
    let functions = module.functions.values_mut().map(|it| (it.linkage, &mut it.name));
    let globals = module.globals.values_mut().map(|it| (it.linkage, &mut it.name));
    let mut names: Vec<_> = functions.chain(globals).collect();
    names.sort_by_key(|(linkage, _)| *linkage == Linkage::Internal);
    let mut taken = FxHashSet::default();
    for (number, (_, name)) in names.into_iter().enumerate() {
        while !taken.insert(name.clone()) {
            *name = format!("{name}.{number}");
        }
    }
}

/// Where a symbol is defined, or declared if nothing defines it.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Definition {
    input: usize,
    index: SymbolIndex,
    is_function: bool,
}

/// A symbol that is in the module, and whose contents are still to be read.
#[derive(Clone, Copy)]
struct Wanted {
    input: usize,
    index: SymbolIndex,
    symbol: Symbol,
    /// The line of its first use.
    line: u32,
}

#[derive(Default)]
pub struct Linker {
    module: Module,
    origins: Origins,
    /// The input that is being read.
    input: usize,
    /// The line that is being read, when it names a symbol.
    pub line: u32,
    pub budget: Budget,
    /// For each input, the symbols that stand for an alias's target or another input's definition.
    redirects: FxHashMap<(usize, SymbolIndex), Definition>,
    made: FxHashMap<Definition, Symbol>,
    wanted: VecDeque<Wanted>,
    files: FxHashMap<(String, String), u32>,
}

impl Linker {
    /// The symbol of the module that a symbol of the current input stands for.
    pub fn symbol(&mut self, symbols: &[Declaration<'_>], index: SymbolIndex) -> Result<Symbol> {
        let definition = match self.redirects.get(&(self.input, index)) {
            Some(&definition) => definition,
            None => own_definition(self.input, symbols, index)?,
        };
        let Definition { input, index, is_function } = definition;
        Ok(*self.made.entry(definition).or_insert_with(|| {
            let symbol = match is_function {
                true => Symbol::Function(self.module.functions.push(Function::default())),
                false => Symbol::Global(self.module.globals.push(empty_global())),
            };
            self.wanted.push_back(Wanted { input, index, symbol, line: self.line });
            symbol
        }))
    }

    /// Notes the processor that a function's attributes name.
    pub fn note_processor(&mut self, processor: Option<String>) {
        if self.input == 0 && self.module.processor.is_none() {
            self.module.processor = processor;
        }
    }

    /// The number in [`Module::source_files`] of a directory and a name.
    pub fn source_file(&mut self, path: (String, String)) -> Result<u32> {
        // Each of many scopes may name the same long path.
        self.budget.spend_code(path.0.len() + path.1.len())?;
        Ok(*self.files.entry(path).or_insert_with_key(|path| {
            self.module.source_files.push(path.clone());
            self.module.source_files.len() as u32 - 1
        }))
    }

    pub fn note_location(&mut self, line: u32, location: SourceLocation) {
        self.module.locations.push((line, location));
    }

    /// Gives the first of the numbers that stand for the lines of a function in bitcode.
    pub fn start_numbering(&mut self, function: &str) -> u32 {
        self.origins.open_range(self.input, Some(function.to_owned()));
        self.next_number()
    }

    pub fn next_number(&mut self) -> u32 {
        self.origins.last_line += 1;
        self.origins.last_line
    }

    /// Follows aliases, and picks for each name its strong definition, or else its first.
    fn choose_definitions(&mut self, units: &[Unit<'_>]) -> Result<()> {
        let mut chosen = FxHashMap::<&str, (u8, Definition)>::default();
        let is_shared = |it: &Declaration<'_>| {
            let is_symbol = !matches!(it.kind, Kind::Missing | Kind::Builtin(_));
            units.len() > 1
                && is_symbol
                && it.linkage != Linkage::Internal
                && !it.name.starts_with("llvm.")
        };
        for (input, unit) in units.iter().enumerate() {
            self.input = input;
            for (index, declaration) in (0..).zip(&unit.symbols) {
                let target = at_line(declaration.line, alias_target(unit, index))?;
                if target == index && !is_shared(declaration) {
                    continue;
                }
                let definition = own_definition(input, &unit.symbols, target)?;
                if target != index {
                    self.redirects.insert((input, index), definition);
                }
                if is_shared(declaration) {
                    let is_strong = declaration.linkage == Linkage::External;
                    let strength = u8::from(declaration.is_defined()) << u8::from(is_strong);
                    let best = chosen.entry(&declaration.name).or_insert((0, definition));
                    if strength == 2 && best.0 == 2 {
                        let message = format!("@{} is defined in two inputs", declaration.name);
                        return Err(Box::new(wavesmith_ir::Error::new(declaration.line, message)));
                    }
                    if strength > best.0 {
                        *best = (strength, definition);
                    }
                }
            }
        }
        for (input, unit) in units.iter().enumerate() {
            for (index, declaration) in (0..).zip(&unit.symbols).filter(|it| is_shared(it.1)) {
                self.redirects.insert((input, index), chosen[&*declaration.name].1);
            }
        }
        Ok(())
    }

    fn add_roots(&mut self, unit: &Unit<'_>) -> Result<()> {
        let mut used = Vec::new();
        for &index in &unit.order {
            let declaration = &unit.symbols[index as usize];
            let is_exported = matches!(declaration.linkage, Linkage::External | Linkage::Weak);
            self.line = declaration.line;
            match (declaration.kind, &*declaration.name) {
                _ if !declaration.is_defined() => {}
                (Kind::Variable(list), name) if name.starts_with("llvm.") => {
                    used.extend(at_line(self.line, special_list(unit, name, list))?);
                }
                (kind, _) if is_kernel(kind) || self.input == 0 && is_exported => {
                    self.symbol(&unit.symbols, index)?;
                }
                _ => {}
            }
        }
        for index in used.into_iter().filter(|_| self.input == 0).collect::<Vec<_>>() {
            let symbol = self.symbol(&unit.symbols, index)?;
            self.module.used.push(symbol);
        }
        Ok(())
    }
}

/// The symbols that a variable such as `llvm.used` keeps.
fn special_list(unit: &Unit<'_>, name: &str, list: Variable) -> Result<Vec<SymbolIndex>> {
    let elements = match list.initializer.map(|id| unit.constants.get(id)).transpose()? {
        Some(crate::constant::Constant { form: Form::Elements(elements), .. }) => elements,
        _ => return Ok(Vec::new()),
    };
    match name {
        "llvm.used" | "llvm.compiler.used" => {
            Ok(elements.iter().filter_map(|&element| unit.constants.as_symbol(element)).collect())
        }
        "llvm.global_ctors" | "llvm.global_dtors" => bail!("@{name} is not supported"),
        _ => Ok(Vec::new()),
    }
}

fn own_definition(
    input: usize,
    symbols: &[Declaration<'_>],
    index: SymbolIndex,
) -> Result<Definition> {
    let Declaration { name, kind, .. } = &symbols[index as usize];
    match kind {
        Kind::Function { .. } => Ok(Definition { input, index, is_function: true }),
        Kind::Variable(_) => Ok(Definition { input, index, is_function: false }),
        Kind::Builtin(_) => bail!("@{name} is an intrinsic, and has no address"),
        Kind::Missing | Kind::Alias(_) => bail!("undefined symbol @{name}"),
    }
}

fn alias_target(unit: &Unit<'_>, mut index: SymbolIndex) -> Result<SymbolIndex> {
    for _ in 0..MAX_NESTING {
        let Declaration { name, kind, .. } = &unit.symbols[index as usize];
        let &Kind::Alias(target) = kind else { return Ok(index) };
        let Some(target) = unit.constants.as_symbol(target) else {
            bail!("the alias @{name} must name a whole function or variable");
        };
        index = target;
    }
    bail!("an alias refers to itself")
}
