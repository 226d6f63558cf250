//! Takes an address apart into a root pointer, scaled terms, steps of loops, and a constant.

use smallvec::SmallVec;
use wavesmith_ir::analysis::{Facts, Loop, Loops, Uniformity};
use wavesmith_ir::{Block, Flags, Function, Op, Type, Value};

/// How many instructions are looked through for one address.
const MAX_VISITS: u32 = 48;

/// How an integer narrower than the pointer widens to it.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) enum Widening {
    /// It is as wide already, so its arithmetic may wrap.
    None,
    Signed,
    Unsigned,
}

/// `(value ^ flip) * scale`.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) struct Term {
    /// The position of the value's block, which orders terms from the outermost loop inwards.
    pub(super) position: u32,
    pub(super) value: Value,
    pub(super) flip: u32,
    pub(super) widening: Widening,
    pub(super) scale: i64,
}

pub(super) type Terms = SmallVec<[Term; 6]>;

/// What each iteration of a loop adds: `scale` bytes, times a uniform value if there is one.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Step {
    pub(super) id: Loop,
    pub(super) factor: Option<(Value, Widening)>,
    pub(super) scale: i64,
}

/// An address without its constant. Neighbouring accesses have equal ones.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub(super) struct Sum {
    pub(super) root: Value,
    pub(super) terms: Terms,
    pub(super) steps: SmallVec<[Step; 2]>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Depth {
    /// Only constants are taken out, so that no arithmetic gets wider.
    Constants,
    Sums,
    /// Induction variables too.
    Steps,
}

pub(super) struct Splitter<'a> {
    pub(super) function: &'a Function,
    pub(super) facts: &'a Facts,
    pub(super) loops: &'a Loops,
    pub(super) uniformity: &'a Uniformity,
    /// Where the address is used.
    pub(super) block: Block,
    pub(super) depth: Depth,
}

struct Split<'a> {
    with: &'a Splitter<'a>,
    width: u32,
    visits: u32,
    sum: Sum,
    constant: i64,
}

impl Splitter<'_> {
    pub(super) fn split(&self, pointer: Value) -> (Sum, i64) {
        let width = self.function.ty(pointer).element_bits();
        let mut split = Split { with: self, width, visits: 0, sum: Sum::default(), constant: 0 };
        split.add_pointer(pointer);
        let Split { mut sum, constant, .. } = split;
        let wrap = |number: i64| number << (64 - width) >> (64 - width);
        sum.terms.sort_unstable();
        sum.terms.dedup_by(|term, kept| {
            let is_same = Term { scale: kept.scale, ..*term } == *kept;
            kept.scale = kept.scale.wrapping_add(if is_same { term.scale } else { 0 });
            is_same
        });
        sum.terms.retain(|term| {
            term.scale = wrap(term.scale);
            term.scale != 0
        });
        sum.steps.sort_unstable_by_key(|step| self.loops.depth(step.id));
        (sum, wrap(constant))
    }

    /// For a phi at the head of a loop around the use: the loop, the start and the next value.
    fn recurrence(&self, phi: Value) -> Option<(Loop, Value, Value)> {
        let id = self.loops.headed_by(self.function[phi].block)?;
        let (entry, back) = self.loops.entry_and_back_edge(self.function, id)?;
        let (start, next) = (self.function.arg(phi, entry), self.function.arg(phi, back));
        let advances = matches!(self.function.op(next), Op::Add | Op::PtrAdd)
            && self.function.arg(next, 0) == phi;
        (self.depth == Depth::Steps && advances && self.loops.contains(id, self.block))
            .then_some((id, start, next))
    }

    fn constant(&self, value: Value, widening: Widening) -> Option<i64> {
        match widening {
            Widening::Unsigned => self.function.as_constant(value).map(|bits| bits as i64),
            _ => self.function.as_signed_constant(value),
        }
    }

    /// A widening that gives the same for this result, and that distributes over its operation.
    fn distributing(
        &self,
        inst: Value,
        widening: Widening,
        is_non_negative: bool,
    ) -> Option<Widening> {
        let allows = |other| widening == other || is_non_negative;
        if widening == Widening::None {
            Some(widening)
        } else if allows(Widening::Signed) && self.facts.has_no_signed_wrap(self.function, inst) {
            Some(Widening::Signed)
        } else {
            let is_exact =
                allows(Widening::Unsigned) && self.facts.has_no_unsigned_wrap(self.function, inst);
            is_exact.then_some(Widening::Unsigned)
        }
    }
}

fn index_widening(flags: Flags) -> Widening {
    if flags.contains(Flags::UNSIGNED_INDEX) { Widening::Unsigned } else { Widening::Signed }
}

impl Split<'_> {
    fn add_pointer(&mut self, mut pointer: Value) {
        let function = self.with.function;
        while self.visits < MAX_VISITS {
            self.visits += 1;
            let (node, args) = (&function[pointer], function.args(pointer));
            match node.op {
                // The next value of a pointer that a loop carries is computed in any case.
                Op::PtrAdd
                    if self.with.depth == Depth::Constants
                        && function.op(args[0]) == Op::Phi
                        && function.op(args[1]) != Op::Const
                        && function.args(args[0]).contains(&pointer) =>
                {
                    break;
                }
                Op::PtrAdd => {
                    self.add(args[1], node.imm as i64, index_widening(node.flags));
                    pointer = args[0];
                }
                Op::Phi if !self.with.uniformity.is_uniform(pointer) => {
                    let Some((id, start, next)) = self.with.recurrence(pointer) else { break };
                    let (step, node) = (function.arg(next, 1), &function[next]);
                    if self
                        .add_step(id, step, node.imm as i64, index_widening(node.flags))
                        .is_none()
                    {
                        break;
                    }
                    pointer = start;
                }
                _ => break,
            }
        }
        self.sum.root = pointer;
    }

    /// A loop has one step, so a variable one joins no other.
    fn add_step(&mut self, id: Loop, step: Value, scale: i64, widening: Widening) -> Option<()> {
        let (with, home) = (self.with, self.with.function[step].block);
        let new = match with.constant(step, widening) {
            Some(step) => Step { id, factor: None, scale: scale.wrapping_mul(step) },
            None if with.loops.contains(id, home) => return None,
            None if !with.uniformity.is_uniform_in(with.function, step, with.block) => return None,
            None => Step { id, factor: Some((step, widening)), scale },
        };
        match self.sum.steps.iter_mut().find(|old| old.id == id) {
            None => self.sum.steps.push(new),
            Some(old) if old.factor == new.factor => old.scale = old.scale.wrapping_add(new.scale),
            Some(_) => return None,
        }
        Some(())
    }

    fn add(&mut self, value: Value, scale: i64, mut widening: Widening) {
        let function = self.with.function;
        if function.ty(value).element_bits() >= self.width {
            widening = Widening::None;
        }
        if let Some(number) = self.with.constant(value, widening) {
            self.constant = self.constant.wrapping_add(number.wrapping_mul(scale));
            return;
        }
        self.visits += 1;
        let is_non_negative =
            widening != Widening::None && self.with.facts.get(function, value).is_non_negative();
        if self.visits >= MAX_VISITS
            || self.descend(value, scale, widening, is_non_negative).is_none()
        {
            self.add_term(
                value,
                0,
                scale,
                if is_non_negative { Widening::Unsigned } else { widening },
            );
        }
    }

    fn add_term(&mut self, value: Value, flip: u32, scale: i64, widening: Widening) {
        let position = self.with.loops.position(self.with.function[value].block);
        self.sum.terms.push(Term { position, value, flip, widening, scale });
    }

    /// Adds the parts of a value, if it comes apart.
    fn descend(
        &mut self,
        value: Value,
        scale: i64,
        widening: Widening,
        is_non_negative: bool,
    ) -> Option<()> {
        let (with, function) = (self.with, self.with.function);
        let (node, args) = (&function[value], function.args(value));
        let is_separable = || with.depth != Depth::Constants || function.op(args[1]) == Op::Const;
        match node.op {
            Op::Add | Op::Sub | Op::Or if is_separable() => {
                let inner = match node.op {
                    Op::Or => node.flags.contains(Flags::DISJOINT).then_some(widening)?,
                    _ => with.distributing(value, widening, is_non_negative)?,
                };
                self.add(args[0], scale, inner);
                self.add(
                    args[1],
                    if node.op == Op::Sub { scale.wrapping_neg() } else { scale },
                    inner,
                );
            }
            Op::Mul | Op::Shl if function.op(args[1]) == Op::Const => {
                let inner = with.distributing(value, widening, is_non_negative)?;
                let factor = with.constant(args[1], inner)?;
                let factor = if node.op == Op::Mul {
                    factor
                } else {
                    1i64.checked_shl(factor.try_into().ok()?)?
                };
                self.add(args[0], scale.wrapping_mul(factor), inner);
            }
            // A swizzle: the bits of the constant that meet only zeros are simply added.
            Op::Xor if self.width == 32 && node.ty == Type::I32 => {
                let (bits, zeros) =
                    (function.as_constant(args[1])?, with.facts.get(function, args[0]).zeros);
                self.constant =
                    self.constant.wrapping_add(((bits & zeros) as i64).wrapping_mul(scale));
                match (bits & !zeros) as u32 {
                    0 => self.add(args[0], scale, widening),
                    flip => self.add_term(args[0], flip, scale, widening),
                }
            }
            Op::ZExt | Op::SExt if function.ty(args[0]) == Type::I32 => {
                let is_signed = node.op == Op::SExt || node.flags.contains(Flags::NON_NEGATIVE);
                self.add(
                    args[0],
                    scale,
                    if is_signed { Widening::Signed } else { Widening::Unsigned },
                );
            }
            Op::Phi => {
                let (id, start, next) = with.recurrence(value)?;
                let inner = with.distributing(next, widening, is_non_negative)?;
                self.add_step(id, function.arg(next, 1), scale, inner)?;
                self.add(start, scale, inner);
            }
            _ => return None,
        }
        Some(())
    }
}
