//! The IR as text, for people to read. Constants appear in place, and phis name their blocks.

use std::fmt::{self, Display, Formatter};

use crate::{
    Access, AtomicOp, Block, CallingConvention, Flags, FloatPredicate, Function, Global, Intrinsic,
    Linkage, MatrixOp, Module, Op, Ordering, Symbol, Type, Value,
};

const FLAG_NAMES: [(Flags, &str); 15] = [
    (Flags::NO_UNSIGNED_WRAP, "nuw"),
    (Flags::NO_SIGNED_WRAP, "nsw"),
    (Flags::EXACT, "exact"),
    (Flags::DISJOINT, "disjoint"),
    (Flags::NON_NEGATIVE, "nneg"),
    (Flags::IN_BOUNDS, "inbounds"),
    (Flags::UNSIGNED_INDEX, "unsigned"),
    (Flags::FAST, "fast"),
    (Flags::NO_NANS, "nnan"),
    (Flags::NO_INFINITIES, "ninf"),
    (Flags::NO_SIGNED_ZEROS, "nsz"),
    (Flags::RECIPROCAL, "arcp"),
    (Flags::CONTRACT, "contract"),
    (Flags::APPROXIMATE, "afn"),
    (Flags::REASSOCIATE, "reassoc"),
];

fn lower_case(name: impl fmt::Debug) -> String {
    format!("{name:?}").to_lowercase()
}

impl Display for Op {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::ICmp(predicate) => write!(f, "icmp {}", lower_case(predicate)),
            Self::FCmp(predicate) => {
                write!(f, "fcmp {}", FloatPredicate::NAMES[predicate.0 as usize & 15])
            }
            Self::Intrinsic(intrinsic) => f.write_str(intrinsic.name()),
            _ => f.write_str(&lower_case(self)),
        }
    }
}

impl Display for Module {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        for global in self.globals.values() {
            self.print_global(f, global)?;
        }
        for (index, function) in self.functions.values().enumerate() {
            if index > 0 || !self.globals.is_empty() {
                writeln!(f)?;
            }
            Printer { function, module: Some(self) }.fmt(f)?;
        }
        Ok(())
    }
}

impl Module {
    fn print_global(&self, f: &mut Formatter<'_>, global: &Global) -> fmt::Result {
        let Global { name, space, size, align, .. } = global;
        let kind = if global.constant { "constant" } else { "global" };
        let linkage = linkage(global.linkage);
        write!(f, "{linkage}{kind} @{name}: addrspace({}), {size} bytes, align {align}", space.0)?;
        match &global.initializer {
            None => f.write_str(", external")?,
            Some(bytes) if bytes.is_empty() => {}
            Some(bytes) => {
                f.write_str(" =")?;
                bytes.iter().take(32).try_for_each(|byte| write!(f, " {byte:02x}"))?;
                f.write_str(if bytes.len() > 32 { " ..." } else { "" })?;
            }
        }
        for pointer in &global.pointers {
            write!(
                f,
                ", [{}] = @{}{:+}",
                pointer.offset,
                self.name(pointer.symbol),
                pointer.addend
            )?;
        }
        writeln!(f)
    }
}

/// Symbols appear by number, as a function does not know their names.
impl Display for Function {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        Printer { function: self, module: None }.fmt(f)
    }
}

impl Function {
    /// The function, with the names that `module` gives its symbols.
    pub fn display_in<'f>(&'f self, module: &'f Module) -> impl Display {
        Printer { function: self, module: Some(module) }
    }

    /// One instruction.
    pub fn display_inst(&self, inst: Value) -> impl Display {
        fmt::from_fn(move |f| Printer { function: self, module: None }.inst(f, inst))
    }
}

fn linkage(linkage: Linkage) -> String {
    if linkage == Linkage::External { String::new() } else { lower_case(linkage) + " " }
}

fn separated<T>(
    f: &mut Formatter<'_>,
    items: impl IntoIterator<Item = T>,
    mut print: impl FnMut(&mut Formatter<'_>, T) -> fmt::Result,
) -> fmt::Result {
    items.into_iter().enumerate().try_for_each(|(index, item)| {
        f.write_str(if index == 0 { "" } else { ", " })?;
        print(f, item)
    })
}

#[derive(Clone, Copy)]
struct Printer<'f> {
    function: &'f Function,
    module: Option<&'f Module>,
}

impl Display for Printer<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        self.signature(f)?;
        if self.function.is_declaration() {
            return writeln!(f);
        }
        writeln!(f, " {{")?;
        for (block, data) in self.function.blocks.iter().filter(|it| !it.1.insts.is_empty()) {
            write!(f, "{block}:")?;
            if !data.preds.is_empty() {
                f.write_str(" ; from ")?;
                separated(f, self.function.predecessors(block), |f, pred| pred.fmt(f))?;
            }
            writeln!(f)?;
            for &inst in &data.insts {
                f.write_str("  ")?;
                self.inst(f, inst)?;
                writeln!(f)?;
            }
        }
        writeln!(f, "}}")
    }
}

impl Printer<'_> {
    fn signature(self, f: &mut Formatter<'_>) -> fmt::Result {
        let function = self.function;
        let kind = match function.convention {
            CallingConvention::Function => "function",
            CallingConvention::Kernel => "kernel",
            CallingConvention::PixelShader | CallingConvention::VertexShader => "shader",
        };
        write!(f, "{}{kind} @{}(", linkage(function.linkage), function.name)?;
        separated(f, function.params.iter().enumerate(), |f, (index, param)| {
            write!(f, "%arg{index}: {}", param.ty)?;
            words(
                f,
                " ",
                [
                    (param.no_alias, "noalias"),
                    (param.read_only, "readonly"),
                    (param.in_register, "inreg"),
                ],
            )?;
            match (param.by_value, param.by_ref) {
                (Some(bytes), _) => write!(f, " byval({bytes})"),
                (_, Some(bytes)) => write!(f, " byref({bytes})"),
                _ => Ok(()),
            }
        })?;
        f.write_str(if function.returns.is_empty() { ")" } else { ") -> " })?;
        separated(f, &function.returns, |f, ty| ty.fmt(f))
    }

    fn operand(self, f: &mut Formatter<'_>, value: Value) -> fmt::Result {
        let function = self.function;
        let value = function.resolve(value);
        let (node, args) = (&function[value], function.args(value));
        match node.op {
            Op::Const | Op::WideConst => self.scalar(f, value),
            Op::ConstVector if args.iter().all(|&lane| lane == args[0]) => {
                f.write_str("splat ")?;
                self.operand(f, args[0])
            }
            Op::ConstVector => {
                f.write_str("<")?;
                self.operands(f, args)?;
                f.write_str(">")
            }
            Op::Undef => f.write_str("undef"),
            Op::Param => write!(f, "%arg{}", node.imm),
            Op::Address => match (Symbol::unpack(node.imm), self.module) {
                (symbol, Some(module)) => write!(f, "@{}", module.name(symbol)),
                (Symbol::Function(id), None) => write!(f, "@{id}"),
                (Symbol::Global(id), None) => write!(f, "@{id}"),
            },
            _ => value.fmt(f),
        }
    }

    fn operands(self, f: &mut Formatter<'_>, values: &[Value]) -> fmt::Result {
        separated(f, values, |f, &value| self.operand(f, value))
    }

    fn scalar(self, f: &mut Formatter<'_>, value: Value) -> fmt::Result {
        let (function, ty) = (self.function, self.function.ty(value));
        match (function.as_float_constant(value), function.as_signed_constant(value)) {
            (Some(number), _) if number.is_nan() => write!(f, "nan({:#x})", function[value].imm),
            (Some(number), _) if ty == Type::F64 => write!(f, "{number:?}"),
            (Some(number), _) => write!(f, "{:?}", number as f32),
            (_, Some(number)) if ty == Type::I1 => (number != 0).fmt(f),
            (_, Some(number)) if number.unsigned_abs() < 1 << 16 => number.fmt(f),
            _ => write!(f, "{:#x}", function.as_wide_constant(value).unwrap_or(0)),
        }
    }

    fn inst(self, f: &mut Formatter<'_>, inst: Value) -> fmt::Result {
        let (node, args) = (&self.function[inst], self.function.args(inst));
        if node.ty != Type::VOID {
            write!(f, "{inst}: {} = ", node.ty)?;
        }
        node.op.fmt(f)?;
        let mut flags = node.flags;
        for (flag, name) in FLAG_NAMES {
            if flags.contains(flag) {
                flags.remove(flag);
                write!(f, " {name}")?;
            }
        }
        f.write_str(if args.is_empty() { "" } else { " " })?;
        if node.op == Op::Phi {
            let preds = &self.function.blocks[node.block].preds;
            return separated(f, args.iter().enumerate(), |f, (index, &arg)| {
                match preds.get(index) {
                    Some(edge) => write!(f, "{}: ", edge.block)?,
                    None => f.write_str("?: ")?,
                }
                self.operand(f, arg)
            });
        }
        self.operands(f, args)?;
        if node.op.is_terminator() { self.targets(f, node.block) } else { self.immediate(f, inst) }
    }

    fn targets(self, f: &mut Formatter<'_>, block: Block) -> fmt::Result {
        let data = &self.function.blocks[block];
        f.write_str(if data.succs.is_empty() { "" } else { " -> " })?;
        separated(f, self.function.successors(block), |f, target| target.fmt(f))?;
        match data.unroll {
            0 => Ok(()),
            u32::MAX => f.write_str(", unroll all"),
            count => write!(f, ", unroll {count}"),
        }
    }

    fn immediate(self, f: &mut Formatter<'_>, inst: Value) -> fmt::Result {
        let node = &self.function[inst];
        match node.op {
            Op::PtrAdd if node.imm == 1 => Ok(()),
            Op::PtrAdd => write!(f, " x {}", node.imm as i64),
            Op::Alloca => write!(f, " {} bytes, align {}", node.slot().0, node.slot().1),
            Op::Result => write!(f, ", {}", node.imm),
            Op::IsClass => write!(f, ", {:#x}", node.imm),
            Op::FDiv | Op::Sqrt if node.imm != 0 => write!(f, ", {} ulp", node.imm as f32 / 2.0),
            Op::Load
            | Op::Store
            | Op::Atomic
            | Op::CompareSwap
            | Op::Fence
            | Op::MemCopy
            | Op::MemMove
            | Op::MemSet => access(f, node.op, node.access()),
            Op::InlineAsm => match self.function.inline_asm.get(node.imm as usize) {
                Some(asm) => write!(f, " {:?} {:?}", asm.text, asm.constraints),
                None => Ok(()),
            },
            Op::Intrinsic(Intrinsic::Matrix) => {
                let MatrixOp { family, result, a, b, m, n, k, .. } = MatrixOp::unpack(node.imm);
                let [result, a, b] = [result, a, b].map(|element| element.name());
                write!(f, ", {} {result} {m}x{n}x{k} {a} {b}", lower_case(family))
            }
            Op::Intrinsic(Intrinsic::BufferAtomic | Intrinsic::StructBufferAtomic) => {
                write!(f, ", {}", lower_case(AtomicOp::ALL[node.imm as usize]))
            }
            _ if node.imm != 0 => write!(f, ", #{:#x}", node.imm),
            _ => Ok(()),
        }
    }
}

fn words<const N: usize>(
    f: &mut Formatter<'_>,
    separator: &str,
    words: [(bool, &str); N],
) -> fmt::Result {
    words.iter().filter(|word| word.0).try_for_each(|word| write!(f, "{separator}{}", word.1))
}

fn access(f: &mut Formatter<'_>, op: Op, access: Access) -> fmt::Result {
    if op == Op::Atomic {
        write!(f, ", {}", lower_case(access.atomic))?;
    }
    if op != Op::Fence {
        write!(f, ", align {}", access.align())?;
    }
    if access.ordering != Ordering::NotAtomic {
        let separator = if op == Op::Fence { "" } else { "," };
        write!(f, "{separator} {} {}", lower_case(access.ordering), lower_case(access.scope))?;
    }
    let properties = [
        (access.volatile, "volatile"),
        (access.nontemporal, "nontemporal"),
        (access.invariant, "invariant"),
        (access.unclobbered, "unclobbered"),
        (access.one_address_space, "one address space"),
        (access.local_only, "local only"),
        (access.global_only, "global only"),
        (access.no_fine_grained, "no fine grained"),
        (access.no_remote, "no remote"),
        (access.ignore_denormal_mode, "any denormal mode"),
        (access.not_private, "not private"),
    ];
    words(f, ", ", properties)
}
