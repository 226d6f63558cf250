//! Puts compiled functions and the module's data into one code object.

use cranelift_entity::EntityRef;
use wavesmith_ir::{self as ir, AddressSpace, Error, Global, Linkage, Module};
use wavesmith_isa::{Feature, Generation, Inst, Op, Reg, Target, slot};
use wavesmith_machine::{self as machine, Encoded};
use wavesmith_object::lines::LineTable;
use wavesmith_object::metadata::Metadata;
use wavesmith_object::{
    Binding, CodeObject, Place, Relocation, RelocationKind, Section, SectionId, Symbol, SymbolId,
    SymbolKind, Visibility,
};

use crate::abi::{FunctionAbi, KernelLayout, ModuleAbi, Resources, describe_kernel};
use crate::lines;

/// Kernels start at a multiple of this. One whose arguments are preloaded has a second entry so far on.
const KERNEL_ALIGN: usize = 256;
/// What code in another module is taken to use.
const UNKNOWN_CALLEE: Resources = Resources {
    sgprs: 96,
    vgprs: 64,
    agprs: 0,
    uses_vcc: true,
    stack: 0,
    dynamic_stack: true,
    spilled_sgprs: 0,
    spilled_vgprs: 0,
    code_size: 0,
};

pub struct Compiled {
    pub abi: FunctionAbi,
    pub code: Encoded,
    pub resources: Resources,
    /// Empty if the module has no debug locations.
    pub origins: lines::Origins,
}

struct Linker<'a> {
    module: &'a Module,
    abi: &'a ModuleAbi,
    object: CodeObject,
    text: SectionId,
    rodata: SectionId,
    /// By packed IR symbol.
    symbols: Vec<Option<SymbolId>>,
    lines: LineTable,
}

/// `functions` has an entry for each of the module's, which is `None` for a declaration.
pub fn link(
    module: &Module,
    abi: &ModuleAbi,
    functions: &[Option<Compiled>],
    target: Target,
) -> Result<CodeObject, Error> {
    let mut object = CodeObject::new(target, abi.version);
    let (text, rodata) = (
        object.add_section(Section::text(Vec::new())),
        object.add_section(Section::rodata(Vec::new())),
    );
    let symbols = vec![None; 2 * module.functions.len().max(module.globals.len())];
    let lines = lines::empty_table(module);
    let mut linker = Linker { module, abi, object, text, rodata, symbols, lines };
    let mut metadata = Metadata { kernels: Vec::new(), printf: module.printf_formats.clone() };
    let totals = total_resources(abi, functions);
    for ((id, function), compiled) in module.functions.iter().zip(functions) {
        let Some(compiled) = compiled else { continue };
        let (entry, size) =
            linker.add_code(id, compiled).map_err(|cause| Error::new(function.line, cause))?;
        if let Some(layout) = &compiled.abi.kernel {
            let resources = Resources { code_size: size, ..totals[id.index()] };
            let (descriptor, kernel) = describe_kernel(
                module,
                function,
                (&compiled.abi, layout),
                resources,
                (target, abi.version),
            );
            linker
                .object
                .add_descriptor(rodata, entry, &descriptor)
                .map_err(|cause| Error::new(function.line, cause.to_string()))?;
            metadata.kernels.push(kernel);
        }
    }
    linker.pad_for_prefetch();
    for (id, global) in
        module.globals.iter().filter(|(_, global)| global.space != AddressSpace::LOCAL)
    {
        linker.add_data(id, global)?;
    }
    linker.object.metadata = metadata.to_msgpack(target, abi.version);
    linker.lines.add_to(&mut linker.object).map_err(|cause| Error::new(0, cause.to_string()))?;
    Ok(linker.object)
}

/// What each function uses together with everything that it calls.
fn total_resources(abi: &ModuleAbi, functions: &[Option<Compiled>]) -> Vec<Resources> {
    let mut totals: Vec<_> = functions
        .iter()
        .map(|each| each.as_ref().map_or(UNKNOWN_CALLEE, |each| each.resources))
        .collect();
    let mut is_done = vec![false; totals.len()];
    for &caller in abi.calls.postorder() {
        let callees = abi.calls.callees(caller);
        let deepest = callees.iter().map(|callee| totals[callee.index()].stack).max().unwrap_or(0);
        let total = &mut totals[caller.index()];
        total.stack = total.stack.saturating_add(deepest);
        total.dynamic_stack |= callees.iter().any(|callee| !is_done[callee.index()]);
        is_done[caller.index()] = true;
    }
    abi.calls.propagate(&mut totals, |caller, callee| Resources {
        sgprs: caller.sgprs.max(callee.sgprs),
        vgprs: caller.vgprs.max(callee.vgprs),
        agprs: caller.agprs.max(callee.agprs),
        uses_vcc: caller.uses_vcc || callee.uses_vcc,
        dynamic_stack: caller.dynamic_stack || callee.dynamic_stack,
        ..caller
    });
    totals
}

impl Linker<'_> {
    /// The object's symbol, which is undefined until its code or data is added.
    fn symbol(&mut self, symbol: ir::Symbol) -> SymbolId {
        let (linkage, visibility) = match symbol {
            ir::Symbol::Function(id) if self.module.functions[id].is_kernel() => {
                (Linkage::External, ir::Visibility::Protected)
            }
            ir::Symbol::Function(id) => {
                (self.module.functions[id].linkage, self.module.functions[id].visibility)
            }
            ir::Symbol::Global(id) => {
                (self.module.globals[id].linkage, self.module.globals[id].visibility)
            }
        };
        let binding = match linkage {
            Linkage::External => Binding::Global,
            Linkage::Weak | Linkage::LinkOnce => Binding::Weak,
            Linkage::Internal => Binding::Local,
        };
        let visibility =
            [Visibility::Default, Visibility::Protected, Visibility::Hidden][visibility as usize];
        let new = || Symbol {
            binding,
            visibility,
            ..Symbol::new(self.module.name(symbol), Place::Undefined, 0)
        };
        *self.symbols[symbol.pack() as usize].get_or_insert_with(|| self.object.add_symbol(new()))
    }

    fn define(
        &mut self,
        symbol: ir::Symbol,
        kind: SymbolKind,
        section: SectionId,
        (value, size): (u64, u64),
    ) -> SymbolId {
        let id = self.symbol(symbol);
        let symbol = self.object.symbol_mut(id);
        (symbol.kind, symbol.place, symbol.value, symbol.size) =
            (kind, Place::Section(section), value, size);
        id
    }

    fn append(&mut self, inst: Inst) -> Result<(), String> {
        let encoded = inst.encode(self.object.target).map_err(|error| error.to_string())?;
        encoded.append_to(&mut self.object.section_mut(self.text).bytes);
        Ok(())
    }

    fn text_size(&self) -> usize {
        self.object.section(self.text).bytes.len()
    }

    fn pad_with(&mut self, op: Op, end: usize) {
        let word =
            Inst::bare(op).encode(self.object.target).map_or(0, |encoded| encoded.words()[0]);
        let count = (end - self.text_size()) / 4;
        self.object.section_mut(self.text).bytes.extend(word.to_le_bytes().repeat(count));
    }

    /// Gives the function's symbol and size.
    fn add_code(&mut self, id: ir::FuncId, compiled: &Compiled) -> Result<(SymbolId, u32), String> {
        let Compiled { code, origins, .. } = compiled;
        let kernel = compiled.abi.kernel.as_ref();
        let start =
            self.text_size().next_multiple_of(if kernel.is_some() { KERNEL_ALIGN } else { 4 });
        self.pad_with(Op::S_NOP, start);
        if let Some(layout) = kernel.filter(|layout| !layout.preloaded.is_empty()) {
            self.add_preload_fallback(layout, start + KERNEL_ALIGN)?;
        }
        let base = self.text_size() as u64;
        for fixup in &code.fixups {
            let kind = match fixup.relocation {
                machine::Relocation::RelativeLo => RelocationKind::Rel32Lo,
                machine::Relocation::RelativeHi => RelocationKind::Rel32Hi,
                machine::Relocation::GotLo => RelocationKind::GotPcRel32Lo,
                machine::Relocation::GotHi => RelocationKind::GotPcRel32Hi,
                machine::Relocation::AbsoluteLo => RelocationKind::Abs32Lo,
                machine::Relocation::AbsoluteHi => RelocationKind::Abs32Hi,
            };
            let symbol = self.symbol(ir::Symbol::unpack(fixup.symbol.into()));
            let relocation = Relocation {
                offset: base + u64::from(fixup.offset),
                kind,
                symbol,
                addend: fixup.addend,
            };
            self.object.section_mut(self.text).relocations.push(relocation);
        }
        self.object.section_mut(self.text).bytes.extend_from_slice(&code.bytes);
        let size = self.text_size() - start;
        let bounds = [start as u64, base, self.text_size() as u64];
        lines::add_function(&mut self.lines, self.module, origins, self.text, bounds);
        Ok((
            self.define(
                ir::Symbol::Function(id),
                SymbolKind::Function,
                self.text,
                (start as u64, size as u64),
            ),
            size as u32,
        ))
    }

    /// Firmware that cannot preload arguments starts here, and that which can starts at `entry`.
    fn add_preload_fallback(&mut self, layout: &KernelLayout, entry: usize) -> Result<(), String> {
        let mut next = layout.preloaded.start;
        while next < layout.preloaded.end {
            let widths = [(8, Op::S_LOAD_B256), (4, Op::S_LOAD_B128), (2, Op::S_LOAD_B64)];
            let fits = |&(count, _): &(u16, Op)| {
                next + count <= layout.preloaded.end && next.is_multiple_of(count.min(4))
            };
            let (count, op) = widths.into_iter().find(fits).unwrap_or((1, Op::S_LOAD_B32));
            let mut load = Inst::new(op, &[Reg::sgpr(next, count as u8).into()], &[]);
            load.src[slot::BASE] = Reg::sgpr(layout.kernarg_ptr.unwrap_or(0), 2).into();
            load.offset = 4 * i32::from(next - layout.preloaded.start);
            self.append(load)?;
            next += count;
        }
        self.append(Inst::with_imm(Op::S_WAITCNT, 0))?;
        self.append(Inst::with_imm(Op::S_BRANCH, ((entry - self.text_size()) / 4 - 1) as u16))?;
        self.pad_with(Op::S_NOP, entry);
        Ok(())
    }

    /// The instruction cache reads ahead, and must find valid instructions there.
    fn pad_for_prefetch(&mut self) {
        let target = self.object.target;
        let (op, line, lines) = match target.generation() {
            _ if target.has(Feature::UnifiedAgprs) => (Op::S_NOP, 64, 16),
            Generation::Gfx10 => (Op::S_CODE_END, 64, 3),
            Generation::Gfx11 | Generation::Gfx12 => (Op::S_CODE_END, 128, 3),
            _ => return,
        };
        self.pad_with(op, self.text_size().next_multiple_of(line) + lines * line);
    }

    fn add_data(&mut self, id: ir::GlobalId, global: &Global) -> Result<(), Error> {
        let Some(bytes) = &global.initializer else { return Ok(()) };
        let is_zero = global.pointers.is_empty() && bytes.iter().all(|&byte| byte == 0);
        // The loader writes the addresses within data, so that cannot be read-only.
        let section = match (global.constant && global.pointers.is_empty(), is_zero) {
            (true, _) => self.rodata,
            (false, true) => self.section(Section::bss(0, 1)),
            (false, false) => self.section(Section::data(Vec::new(), 1)),
        };
        let home = self.object.section_mut(section);
        // Scalar loads fetch whole dwords.
        let start = home.align_to(global.align.max(4).into());
        if is_zero && !global.constant {
            home.zeros += global.size.next_multiple_of(4);
        } else {
            home.bytes.extend_from_slice(bytes);
            home.bytes.resize((start + global.size.next_multiple_of(4)) as usize, 0);
        }
        for pointer in &global.pointers {
            if matches!(pointer.symbol, ir::Symbol::Global(to) if self.abi.is_lds(to)) {
                return Err(Error::new(
                    global.line,
                    format!(
                        "`{}` holds the address of an LDS variable, which differs between kernels",
                        global.name
                    ),
                ));
            }
            let kind =
                if pointer.bytes == 8 { RelocationKind::Abs64 } else { RelocationKind::Abs32Lo };
            let relocation = Relocation {
                offset: start + pointer.offset,
                kind,
                symbol: self.symbol(pointer.symbol),
                addend: pointer.addend,
            };
            self.object.section_mut(section).relocations.push(relocation);
        }
        self.define(ir::Symbol::Global(id), SymbolKind::Object, section, (start, global.size));
        Ok(())
    }

    fn section(&mut self, empty: Section) -> SectionId {
        self.object.find_section(&empty.name).unwrap_or_else(|| self.object.add_section(empty))
    }
}
