//! From legal IR to machine code. Each value becomes one operand for each of its dwords.
//!
//! A boolean is 0 or all ones. The bits above a narrow integer are garbage, unless the builder
//! knows otherwise.

mod arithmetic;
mod atomic;
mod build;
mod flow;
mod memory;
mod pool;
mod shader;

use std::cell::OnceCell;

use cranelift_entity::{EntityRef, PrimaryMap};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use wavesmith_ir::analysis::{Facts, UseCounts};
use wavesmith_ir::{
    AddressSpace, Error, Function, Global, GlobalId, Intrinsic, Op, Symbol, Type, Value,
};

use self::build::Builder;
use self::flow::Variables;
use super::Data;
use super::code::{Boundary, Code, Kind, Operand, Order, Place};
use super::describe::argument_offsets;
use super::structure::Plan;
use crate::isa::Opcode;
use crate::{Generation, Processor, abi};

type Words = SmallVec<[Operand; 4]>;
type Result<T = ()> = std::result::Result<T, String>;

const UNSELECTED: u32 = u32::MAX;
const UNDEFINED: Operand = Operand::at(Place::Undefined);

/// Where the values of phis are put.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Phis {
    Apart,
    /// This takes fewer registers, but its copies cannot be coalesced.
    Pooled,
}

struct Selector<'a> {
    function: &'a Function,
    globals: &'a PrimaryMap<GlobalId, Global>,
    data: &'a mut Data,
    plan: &'a Plan,
    generation: Generation,
    facts: Facts,
    uses: UseCounts,
    build: Builder,
    variables: Variables,
    /// Where each value's operands start in `operands`.
    starts: Vec<u32>,
    operands: Vec<Operand>,
    argument_offsets: Vec<u32>,
    /// The channels of the registers that arrive filled.
    inputs: Vec<Words>,
    /// The channel of each private slot.
    slot_channels: FxHashMap<Value, u8>,
    names_constant_variable: OnceCell<bool>,
    line: u32,
}

pub(super) fn select(
    function: &Function,
    globals: &PrimaryMap<GlobalId, Global>,
    data: &mut Data,
    plan: &Plan,
    processor: &Processor,
    phis: Phis,
) -> std::result::Result<Code, Error> {
    let mut selector = Selector {
        function,
        globals,
        data,
        plan,
        generation: processor.generation,
        facts: Facts::compute(function, plan.loops.order()),
        uses: UseCounts::compute(function),
        build: Builder::new(processor.generation, function.is_kernel()),
        variables: Variables::new(phis),
        names_constant_variable: OnceCell::new(),
        starts: vec![UNSELECTED; function.value_count()],
        operands: Vec::with_capacity(function.value_count()),
        argument_offsets: argument_offsets(&function.params),
        inputs: Vec::new(),
        slot_channels: FxHashMap::default(),
        line: function.line,
    };
    selector.run().map_err(|message| Error::new(selector.line, message))?;
    Ok(selector.build.code)
}

impl Selector<'_> {
    fn run(&mut self) -> Result {
        self.receive_inputs()?;
        self.place_slots()?;
        self.plan.steps.iter().try_for_each(|&step| self.step(step))?;
        self.build.end_block(Boundary::Program);
        self.mark_last_exports()
    }

    fn receive_inputs(&mut self) -> Result {
        let (is_kernel, params) = (self.function.is_kernel(), &self.function.params);
        if !is_kernel && (params.len() > 32 || params.iter().any(|param| param.ty.dwords() > 4)) {
            return Err("a shader has at most 32 parameters, of at most four dwords each".into());
        }
        // Local ids are below 1024.
        let widths: &[u8] = if is_kernel { &[10, 32] } else { &[32; 32][..params.len()] };
        for (register, &width) in widths.iter().enumerate() {
            let channels = self.build.code.new_tuple(4, Some(register as u8));
            channels.iter().for_each(|&reg| self.build.set_width(reg, width.into()));
            self.inputs.push(channels.into_iter().map(Operand::from).collect());
        }
        Ok(())
    }

    fn define(&mut self, value: Value, words: &[Operand]) {
        self.starts[value.index()] = self.operands.len() as u32;
        self.operands.extend_from_slice(words);
    }

    fn words(&mut self, value: Value) -> Result<Words> {
        let (node, start) = (self.function[value], self.starts[value.index()]);
        let count = node.ty.dwords() as usize;
        if start != UNSELECTED {
            return Ok(Words::from_slice(&self.operands[start as usize..][..count]));
        }
        Ok(match node.op {
            Op::Const if node.ty == Type::I1 => {
                Words::from_elem((node.imm as u32).wrapping_neg().into(), 1)
            }
            Op::Const => (0..count)
                .map(|at| Operand::from(node.imm.unbounded_shr(32 * at as u32) as u32))
                .collect(),
            Op::ConstVector => self.vector(value)?,
            Op::Param if self.function.is_kernel() => self.kernel_parameter(node.imm as usize)?,
            Op::Param => Words::from_slice(&self.inputs[node.imm as usize][..count]),
            Op::Address => Words::from_elem(self.address_of(value)?, 1),
            _ => Words::from_elem(UNDEFINED, count),
        })
    }

    /// The first dword of a value.
    fn word(&mut self, value: Value) -> Result<Operand> {
        match self.starts[value.index()] {
            UNSELECTED => Ok(self.words(value)?[0]),
            start => Ok(self.operands[start as usize]),
        }
    }

    fn arg(&mut self, inst: Value, index: usize) -> Result<Operand> {
        self.word(self.function.arg(inst, index))
    }

    fn kernel_parameter(&mut self, index: usize) -> Result<Words> {
        let (param, offset) = (&self.function.params[index], self.argument_offsets[index]);
        if param.by_ref.is_some() {
            return Ok(Words::from_elem(offset.into(), 1));
        }
        let mut words = Words::new();
        for at in 0..param.ty.dwords() {
            let word = self.build.constant(0, offset / 4 + at)?;
            let word = self.build.alu(Opcode::LShr, &[word, (8 * (offset % 4)).into()]);
            words.push(if param.ty == Type::I1 { self.build.signed_field(word, 1) } else { word });
        }
        Ok(words)
    }

    fn address_of(&mut self, value: Value) -> Result<Operand> {
        let Some(Symbol::Global(id)) = self.function.as_symbol(value) else {
            return Err("the R600 family has no calls, so a function has no address".into());
        };
        let global = &self.globals[id];
        if global.space != AddressSpace::LOCAL {
            return Ok(Operand::at(Place::Data(self.data.offset_of(id, self.globals)?)));
        }
        let offset = self.build.code.lds_bytes.next_multiple_of(global.align.max(1));
        if global.size == 0 || u64::from(offset) + global.size > abi::LDS_BYTES.into() {
            return Err(format!(
                "`{}` needs a size, within the {} bytes of LDS",
                global.name,
                abi::LDS_BYTES
            ));
        }
        self.build.code.lds_bytes = offset + global.size as u32;
        self.define(value, &[offset.into()]);
        Ok(offset.into())
    }

    fn instruction(&mut self, inst: Value) -> Result {
        use Op::*;
        let (node, args) = (self.function[inst], self.function.args(inst));
        self.line = if node.line == 0 { self.line } else { node.line };
        let words = match node.op {
            Phi | Alloca | Fence | Jump | Branch | Unreachable => return Ok(()),
            Return if args.is_empty() => return Ok(()),
            Return => return Err("a kernel or shader returns nothing on the R600 family".into()),
            Call => return Err("this call is recursive, indirect or to an undefined function; the R600 family can only inline".into()),
            Bitcast | AddrSpaceCast | Freeze => {
                let frozen = |word| if word == UNDEFINED && node.op == Freeze { 0.into() } else { word };
                self.words(args[0])?.into_iter().map(frozen).collect()
            }
            Vector => self.vector(inst)?,
            Extract => self.extract(args[0], self.function[args[1]].imm as u32)?,
            Trunc | ZExt | SExt => self.resize(node.op, args[0], node.ty)?,
            And | Or | Xor | Select => self.by_words(inst)?,
            Load => self.load(inst)?,
            Store => return self.store(inst),
            Atomic | CompareSwap => Words::from_elem(self.atomic(inst)?, 1),
            Intrinsic(intrinsic) => self.intrinsic(intrinsic, inst)?,
            _ => {
                let word = self.arithmetic(inst)?;
                self.define(inst, &[word]);
                return Ok(());
            }
        };
        self.define(inst, &words);
        Ok(())
    }

    fn vector(&mut self, inst: Value) -> Result<Words> {
        let (bits, mut lanes) = (self.function.ty(inst).element_bits(), Words::new());
        for &lane in self.function.args(inst) {
            lanes.extend(self.words(lane)?);
        }
        if bits >= 32 {
            return Ok(lanes);
        }
        Ok(lanes.chunks(32 / bits as usize).map(|lanes| self.build.pack(lanes, bits)).collect())
    }

    fn extract(&mut self, vector: Value, lane: u32) -> Result<Words> {
        let (bits, start) = (self.function.ty(vector).element_bits(), self.starts[vector.index()]);
        let range = (lane * bits / 32) as usize..((lane + 1) * bits).div_ceil(32) as usize;
        let mut words = match start {
            UNSELECTED => Words::from_slice(&self.words(vector)?[range]),
            _ => Words::from_slice(&self.operands[start as usize..][range]),
        };
        if bits < 32 {
            words[0] = self.build.alu(Opcode::LShr, &[words[0], (lane * bits % 32).into()]);
        }
        Ok(words)
    }

    fn resize(&mut self, op: Op, value: Value, to: Type) -> Result<Words> {
        let (word, from) = (self.word(value)?, self.function.ty(value).bits());
        let low = match op {
            Op::Trunc if to == Type::I1 => self.build.signed_field(word, 1),
            Op::ZExt if from < 32 => self.build.alu(Opcode::And, &[word, ((1 << from) - 1).into()]),
            Op::SExt if matches!(from, 8 | 16) => self.build.signed_field(word, from),
            _ => word,
        };
        let mut words = Words::from_elem(low, 1);
        if to == Type::I64 {
            words.push(if op == Op::ZExt {
                0.into()
            } else {
                self.build.alu(Opcode::AShr, &[low, 31.into()])
            });
        }
        Ok(words)
    }

    fn by_words(&mut self, inst: Value) -> Result<Words> {
        let (node, args) = (self.function[inst], self.function.args(inst));
        let (a, b, first) = (
            self.words(args[args.len() - 2])?,
            self.words(args[args.len() - 1])?,
            self.word(args[0])?,
        );
        let one = |(a, b)| match node.op {
            Op::Select => self.build.select(first, a, b, node.ty.element() == Type::F32),
            Op::And => self.build.alu(Opcode::And, &[a, b]),
            Op::Or => self.build.alu(Opcode::Or, &[a, b]),
            _ => self.build.alu(Opcode::Xor, &[a, b]),
        };
        Ok(a.into_iter().zip(b).map(one).collect())
    }

    fn intrinsic(&mut self, intrinsic: Intrinsic, inst: Value) -> Result<Words> {
        use Intrinsic::*;
        let ids = [WorkitemIdX, WorkitemIdY, WorkitemIdZ, WorkgroupIdX, WorkgroupIdY, WorkgroupIdZ];
        let is_kernel = self.function.is_kernel();
        let op = match intrinsic {
            _ if is_kernel && let Some(at) = ids.iter().position(|&id| id == intrinsic) => {
                return Ok(Words::from_elem(self.inputs[at / 3][at % 3], 1));
            }
            KernargPtr if is_kernel => return Ok(Words::from_elem(0.into(), 1)),
            ImplicitArgPtr if is_kernel => {
                return Ok(Words::from_elem(
                    self.argument_offsets[self.function.params.len()].into(),
                    1,
                ));
            }
            Barrier if is_kernel => {
                self.build.effect(Kind::Alu(Opcode::Barrier), Order::Barrier, &[], &[]);
                return Ok(Words::new());
            }
            Rcp => Opcode::Recip,
            Rsq => Opcode::Rsq,
            RsqClamped => Opcode::RsqClamped,
            Sqrt => Opcode::Sqrt,
            Exp2 => Opcode::Exp,
            Log2 => Opcode::Log,
            Sin => Opcode::Sin,
            Cos => Opcode::Cos,
            Fract => Opcode::Fract,
            _ => return self.graphics(intrinsic, inst),
        };
        if self.function.ty(inst) != Type::F32 {
            return Err(format!(
                "`llvm.{}` takes only `float` on the R600 family",
                intrinsic.name()
            ));
        }
        let arg = self.arg(inst, 0)?;
        Ok(Words::from_elem(self.build.alu(op, &[arg]), 1))
    }
}
