//! Appends ALU instructions: folded, shared with their twins, and with sources that can be encoded.

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;

use super::{Result, UNDEFINED};
use crate::Generation;
use crate::compile::code::{Block, Boundary, Code, Inst, Kind, Operand, Order, Place, Reg};
use crate::isa::Opcode::{self, *};
use crate::isa::Vertex;
use crate::run::alu::compute;

type Expression = (Opcode, [Operand; 3]);

#[derive(Clone, Copy, Default)]
struct Known {
    /// How many high bits are zero.
    zeros: u8,
    expression: Option<Expression>,
}

pub(super) struct Builder {
    pub code: Code,
    generation: Generation,
    is_kernel: bool,
    insts: Vec<Inst>,
    known: SecondaryMap<Reg, Known>,
    /// Each expression's result, and the depth and number of the region that computed it.
    computed: FxHashMap<Expression, (Reg, u32, u32)>,
    /// The guards and loops that are open, each by the number of its first block.
    regions: Vec<u32>,
}

impl Builder {
    pub fn new(generation: Generation, is_kernel: bool) -> Self {
        let (code, insts, known, computed) = Default::default();
        Self { code, generation, is_kernel, insts, known, computed, regions: vec![0] }
    }

    pub fn end_block(&mut self, end: Boundary) {
        self.code.blocks.push(Block { insts: std::mem::take(&mut self.insts), end });
        if matches!(end, Boundary::Else | Boundary::EndIf | Boundary::EndLoop) {
            self.regions.pop();
        }
        if matches!(end, Boundary::If | Boundary::Else | Boundary::Loop) {
            self.regions.push(self.code.blocks.len() as u32);
        }
    }

    /// Appends an instruction that is neither folded nor shared.
    pub fn effect(&mut self, kind: Kind, order: Order, results: &[Reg], args: &[Operand]) {
        let mut inst = Inst::new(kind, order, results, args);
        match kind {
            Kind::Alu(op) if args.len() <= 3 => self.fit(op, &mut inst.args),
            Kind::ReadArray(_) | Kind::WriteArray(_) => self.fit(SetAddress, &mut inst.args),
            _ => {}
        }
        self.insts.push(inst);
    }

    /// The four channels of a fetch of constants, shared with the last such fetch of the block.
    pub fn shared_fetch(&mut self, vertex: Vertex, index: Operand) -> [Operand; 4] {
        const WINDOW: usize = 16;
        let index = self.in_register(index);
        let is_same = |inst: &&Inst| {
            matches!(inst.kind, Kind::Fetch(other) if other == vertex) && inst.args[0] == index
        };
        let results =
            self.insts.iter().rev().take(WINDOW).find(is_same).map(|inst| inst.results.clone());
        let results = results.unwrap_or_else(|| {
            let results = self.code.new_tuple(4, None);
            self.effect(Kind::Fetch(vertex), Order::None, &results, &[index]);
            results
        });
        std::array::from_fn(|channel| results[channel].into())
    }

    pub fn assign(&mut self, variable: Reg, value: Operand) {
        self.insts.push(Inst::copy(variable, value));
    }

    /// How many low bits of an operand can be set.
    pub fn width(&self, operand: Operand) -> u32 {
        const LOCAL_SIZES: std::ops::Range<u16> = 6..9;
        match operand.place {
            _ if operand.is_modified() => 32,
            Place::Bits(bits) => 32 - bits.leading_zeros(),
            Place::Reg(reg) => 32 - u32::from(self.known[reg].zeros),
            Place::Constant { bank: 0, dword }
                if self.is_kernel && LOCAL_SIZES.contains(&dword) =>
            {
                11
            }
            _ => 32,
        }
    }

    pub fn set_width(&mut self, reg: Reg, width: u32) {
        self.known[reg].zeros = 32 - width.min(32) as u8;
    }

    /// What computed an operand.
    pub fn expression(&self, operand: Operand) -> Option<Expression> {
        self.known[operand.plain_reg()?].expression
    }

    /// An operand as another plus a constant.
    pub fn split_sum(&self, operand: Operand) -> (Operand, u32) {
        match self.expression(operand) {
            Some((AddInt, [base, offset, _])) if let Some(offset) = offset.bits() => (base, offset),
            _ => (operand, 0),
        }
    }

    pub fn constant(&self, bank: u32, dword: u32) -> Result<Operand> {
        const DWORDS: u32 = 4 * 4096;
        let place = Place::Constant { bank: bank as u8, dword: dword as u16 };
        if dword < DWORDS {
            Ok(Operand::at(place))
        } else {
            Err(format!("a constant buffer has only {DWORDS} dwords"))
        }
    }

    pub fn has(&self, op: Opcode) -> bool {
        op.code(self.generation).is_some()
    }

    pub fn alu(&mut self, op: Opcode, given: &[Operand]) -> Operand {
        let mut args = [Operand::from(0); 3];
        for (arg, &given) in args.iter_mut().zip(given).filter(|(_, given)| **given != UNDEFINED) {
            *arg = given;
        }
        if let [Some(a), Some(b), Some(c)] = args.map(Operand::bits) {
            return compute(op, [a, b, c], self.generation).into();
        }
        if is_commutative(op) && args[0] > args[1] {
            args.swap(0, 1);
        }
        if let Some(simpler) = self.simplify(op, args).or_else(|| self.imitate(op, args)) {
            return simpler;
        }
        self.fit(op, &mut args[..op.sources()]);
        self.shared(op, args)
    }

    fn shared(&mut self, op: Opcode, args: [Operand; 3]) -> Operand {
        let (next, depth) = (self.code.regs.next_key(), self.regions.len() - 1);
        let here = (next, depth as u32, self.regions[depth]);
        let entry = self.computed.entry((op, args)).or_insert(here);
        if self.regions.get(entry.1 as usize) != Some(&entry.2) {
            *entry = here;
        }
        if entry.0 != next {
            return entry.0.into();
        }
        let reg = self.code.new_reg();
        self.insts.push(Inst::new(Kind::Alu(op), Order::None, &[reg], &args[..op.sources()]));
        self.known[reg].expression = Some((op, args));
        self.set_width(reg, self.result_width(op, args));
        reg.into()
    }

    /// Copies the sources that the instruction cannot take as they are.
    fn fit(&mut self, op: Opcode, args: &mut [Operand]) {
        let pair = |arg: &Operand| {
            if let Place::Constant { bank, dword } = arg.place {
                Some((bank, dword / 2))
            } else {
                None
            }
        };
        let pairs = [0, 1, 2].map(|index| args.get(index).and_then(pair));
        let has_three_pairs =
            matches!(pairs, [Some(a), Some(b), Some(c)] if a != b && a != c && b != c);
        for (index, arg) in args.iter_mut().enumerate() {
            let is_refused = if takes_floats(op) {
                arg.absolute && op.sources() == 3
            } else {
                arg.is_modified()
            };
            if is_refused || has_three_pairs && index == 2 {
                *arg = self.shared(Mov, [*arg, 0.into(), 0.into()]);
            }
        }
    }

    /// An operand in a register, with no modifier.
    pub fn in_register(&mut self, operand: Operand) -> Operand {
        if operand.plain_reg().is_some() {
            operand
        } else {
            self.shared(Mov, [operand, 0.into(), 0.into()])
        }
    }

    fn result_width(&self, op: Opcode, args: [Operand; 3]) -> u32 {
        let ([a, b, c], amount) =
            (args.map(|arg| self.width(arg)), args[1].bits().map(|amount| amount % 32));
        match op {
            And | MinUint => a.min(b),
            Or | Xor | MaxUint => a.max(b),
            AddInt => a.max(b) + 1,
            MulLo | MulUint24 => a + b,
            MulAddUint24 => (a + b).max(c) + 1,
            LShl => amount.map_or(32, |amount| a + amount),
            LShr => a.saturating_sub(amount.unwrap_or(0)),
            FieldUint => args[2].bits().unwrap_or(32),
            CndEInt | CndGtInt | CndGeInt => b.max(c),
            FloatToHalf => 16,
            CountOnes => 6,
            Mov => a,
            _ => 32,
        }
    }

    fn simplify(&mut self, op: Opcode, [a, b, c]: [Operand; 3]) -> Option<Operand> {
        let inner = self.expression(a);
        Some(match (op, b.bits()) {
            (AddInt | SubInt | Or | Xor | LShl | LShr | AShr, Some(0)) => a,
            (And, Some(0)) | (Or, Some(u32::MAX)) => b,
            (Xor, Some(u32::MAX)) => self.alu(Not, &[a]),
            (SubInt, Some(bits)) => self.alu(AddInt, &[a, bits.wrapping_neg().into()]),
            (AddInt, Some(bits)) if let Place::Data(offset) = a.place => {
                Operand::at(Place::Data(offset.wrapping_add(bits)))
            }
            (AddInt, Some(bits)) if let (base, offset @ 1..) = self.split_sum(a) => {
                self.alu(AddInt, &[base, offset.wrapping_add(bits).into()])
            }
            (AddInt, None) => return self.multiply_add(a, b).or_else(|| self.multiply_add(b, a)),
            (And, Some(mask)) if mask.trailing_ones() >= self.width(a) => a,
            (And, Some(mask)) if mask & (mask + 1) == 0 && self.has(FieldUint) => match inner? {
                (LShr, [word, amount, _]) => {
                    self.alu(FieldUint, &[word, amount, mask.count_ones().into()])
                }
                _ => return None,
            },
            (LShr, Some(amount @ ..32)) if amount >= self.width(a) => 0.into(),
            (LShl | LShr, Some(amount @ ..32)) => match inner? {
                (same, [word, first, _])
                    if same == op && first.bits()?.saturating_add(amount) < 32 =>
                {
                    self.alu(op, &[word, (first.bits()? + amount).into()])
                }
                _ => return None,
            },
            (Not, _) => match inner? {
                (Not, [value, ..]) => value,
                (test, [x, y, _]) => {
                    let (test, args) = opposite(test, x, y)?;
                    self.alu(test, &args)
                }
            },
            (Or | Xor, None) => return self.as_blend(op, a, b).or_else(|| self.as_blend(op, b, a)),
            (CndEInt, _) if b == c => b,
            (CndEInt, _) => {
                if a.bits()? == 0 {
                    b
                } else {
                    c
                }
            }
            _ => return None,
        })
    }

    fn multiply_add(&mut self, product: Operand, addend: Operand) -> Option<Operand> {
        let (x, y) = match self.expression(product)? {
            (MulUint24, [x, y, _]) => (x, y),
            (LShl, [x, amount, _]) if self.width(x) <= 24 && self.has(MulAddUint24) => {
                (x, Operand::from(1 << amount.bits().filter(|&amount| amount < 24)?))
            }
            _ => return None,
        };
        Some(self.alu(MulAddUint24, &[x, y, addend]))
    }

    /// `m & x | !m & y` and `(x ^ y) & m ^ y`, which hash functions are made of.
    fn as_blend(&mut self, op: Opcode, a: Operand, b: Operand) -> Option<Operand> {
        let (And, [p, q, _]) = self.expression(a).filter(|_| self.has(Blend))? else { return None };
        for (mask, rest) in [(p, q), (q, p)] {
            let args = match (op, self.expression(rest), self.expression(b)) {
                (Xor, Some((Xor, [x, y, _])), _) if x == b || y == b => {
                    [mask, if x == b { y } else { x }, b]
                }
                (_, _, Some((And, [r, s, _]))) if self.are_complements(mask, r) => [mask, rest, s],
                (_, _, Some((And, [r, s, _]))) if self.are_complements(mask, s) => [mask, rest, r],
                _ => continue,
            };
            return Some(self.alu(Blend, &args));
        }
        None
    }

    fn are_complements(&self, a: Operand, b: Operand) -> bool {
        matches!(self.expression(b), Some((Not, [inner, ..])) if inner == a)
            || a.bits().is_some_and(|bits| b.bits() == Some(!bits))
    }

    /// Stands in for the bit-field instructions before Evergreen.
    fn imitate(&mut self, op: Opcode, [a, b, c]: [Operand; 3]) -> Option<Operand> {
        let (first, second) = match op {
            _ if self.has(op) => return None,
            Blend => {
                let rest = self.alu(Not, &[a]);
                (self.alu(And, &[a, b]), self.alu(And, &[rest, c]))
            }
            BitAlign => {
                let (doubled, rest) = (self.alu(LShl, &[a, 1.into()]), self.alu(Not, &[c]));
                (self.alu(LShl, &[doubled, rest]), self.alu(LShr, &[b, c]))
            }
            _ => return None,
        };
        Some(self.alu(Or, &[first, second]))
    }

    /// The low `bits` of a word, sign-extended.
    pub fn signed_field(&mut self, word: Operand, bits: u32) -> Operand {
        match self.expression(word) {
            _ if self.width(word) < bits => word,
            _ if !self.has(FieldInt) => {
                let top = self.alu(LShl, &[word, (32 - bits).into()]);
                self.alu(AShr, &[top, (32 - bits).into()])
            }
            Some((LShr, [whole, amount, _]))
                if amount.bits().is_some_and(|amount| amount <= 32 - bits) =>
            {
                self.alu(FieldInt, &[whole, amount, bits.into()])
            }
            _ => self.alu(FieldInt, &[word, 0.into(), bits.into()]),
        }
    }

    /// Lanes of `bits` bits side by side in one word, lowest first.
    pub fn pack(&mut self, lanes: &[Operand], bits: u32) -> Operand {
        if let [only] = lanes {
            return *only;
        }
        let (low, high) = lanes.split_at(lanes.len().next_power_of_two() / 2);
        let (shift, low, high) =
            (bits * low.len() as u32, self.pack(low, bits), self.pack(high, bits));
        if high == UNDEFINED
            || self
                .expression(high)
                .is_some_and(|(op, args)| op == LShr && self.shifted_from(low, args, shift))
        {
            return low;
        }
        let moved = self.alu(LShl, &[high, shift.into()]);
        if self.width(low) <= shift {
            self.alu(AddInt, &[low, moved])
        } else {
            self.alu(Blend, &[((1 << shift) - 1).into(), low, moved])
        }
    }

    /// Whether a right shift with these arguments gives `word >> shift`.
    fn shifted_from(&self, word: Operand, [whole, amount, _]: [Operand; 3], shift: u32) -> bool {
        let (source, before) = match self.expression(word) {
            Some((LShr, [source, before, _])) if source == whole => (source, before.bits()),
            _ => (word, Some(0)),
        };
        source == whole && before.is_some_and(|before| amount.bits() == before.checked_add(shift))
    }

    /// Folds a comparison with zero into the selection. Float forms are used only on floats.
    pub fn select(
        &mut self,
        condition: Operand,
        if_true: Operand,
        if_false: Operand,
        on_floats: bool,
    ) -> Operand {
        if if_true == UNDEFINED || if_false == UNDEFINED {
            return if if_true == UNDEFINED { if_false } else { if_true };
        }
        let (test, [x, y, _]) = self.expression(condition).unwrap_or((Nop, [condition; 3]));
        let (op, tested, holds) = match (test, x.bits(), y.bits()) {
            (Not, ..) => return self.select(x, if_false, if_true, on_floats),
            (SetEInt | SetNeInt, _, Some(0)) => (CndEInt, x, test == SetEInt),
            (SetGtInt, _, Some(0)) => (CndGtInt, x, true),
            (SetGtInt, _, Some(u32::MAX)) | (SetGeInt, _, Some(0)) => (CndGeInt, x, true),
            (SetGtInt, Some(0), _) => (CndGeInt, y, false),
            (SetEDx10 | SetNeDx10, _, Some(0)) if on_floats => {
                (CndE, Operand { absolute: false, ..x }, test == SetEDx10)
            }
            (SetGtDx10 | SetGeDx10, _, Some(0)) if on_floats && !x.absolute => {
                (if test == SetGtDx10 { CndGt } else { CndGe }, x, true)
            }
            (SetGtDx10 | SetGeDx10, Some(0), _) if on_floats && !y.absolute => (
                if test == SetGtDx10 { CndGt } else { CndGe },
                Operand { negate: !y.negate, ..y },
                true,
            ),
            _ if if_false == 0.into() => return self.alu(And, &[condition, if_true]),
            _ if if_true == u32::MAX.into() => return self.alu(Or, &[condition, if_false]),
            // All ones are a NaN, which is not equal to zero either.
            _ if on_floats && (if_true.negate || if_false.negate) => (CndE, condition, false),
            _ => (CndEInt, condition, false),
        };
        self.alu(op, &if holds { [tested, if_true, if_false] } else { [tested, if_false, if_true] })
    }

    /// Ends the block with a test that leaves active the lanes where a boolean is `wanted`.
    pub fn end_on(&mut self, condition: Operand, wanted: bool, end: Boundary) {
        let condition = if wanted { condition } else { self.alu(Not, &[condition]) };
        let (op, args) = match self.expression(condition) {
            Some((Not, [value, ..])) => (PredEInt, [value, 0.into()]),
            Some((test, [x, y, _])) if let Some(op) = as_predicate(test) => (op, [x, y]),
            _ => (PredNeInt, [condition, 0.into()]),
        };
        self.effect(Kind::Alu(op), Order::Last, &[], &args);
        self.end_block(end);
    }
}

fn is_commutative(op: Opcode) -> bool {
    matches!(
        op,
        Add | MulIeee
            | MulAddIeee
            | Fma
            | And
            | Or
            | Xor
            | AddInt
            | MulLo
            | MulUint24
            | MulAddUint24
            | SetEInt
            | SetNeInt
            | SetEDx10
            | SetNeDx10
    )
}

/// Whether an operation's sources may be negated, or have their sign cleared.
fn takes_floats(op: Opcode) -> bool {
    matches!(
        op,
        Add | MulIeee
            | MaxDx10
            | MinDx10
            | SetEDx10
            | SetGtDx10
            | SetGeDx10
            | SetNeDx10
            | Fract
            | Trunc
            | Ceil
            | RoundEven
            | Floor
            | Mov
            | PredE
            | PredGt
            | PredGe
            | PredNe
            | KillGt
            | FloatToInt
            | FloatToUint
            | Exp
            | Log
            | Recip
            | Rsq
            | RsqClamped
            | Sqrt
            | Sin
            | Cos
            | FloatToHalf
            | Fma
            | MulAddIeee
            | CndE
            | CndGt
            | CndGe
    )
}

/// The comparison that holds where this one does not.
fn opposite(op: Opcode, x: Operand, y: Operand) -> Option<(Opcode, [Operand; 2])> {
    let pairs =
        [(SetEInt, SetNeInt), (SetEDx10, SetNeDx10), (SetGtInt, SetGeInt), (SetGtUint, SetGeUint)];
    pairs
        .into_iter()
        .find(|pair| pair.0 == op || pair.1 == op)
        .map(|pair| (if pair.0 == op { pair.1 } else { pair.0 }, [y, x]))
}

fn as_predicate(op: Opcode) -> Option<Opcode> {
    Some(match op {
        SetEInt => PredEInt,
        SetNeInt => PredNeInt,
        SetGtInt => PredGtInt,
        SetGeInt => PredGeInt,
        SetGtUint => PredGtUint,
        SetGeUint => PredGeUint,
        SetEDx10 => PredE,
        SetNeDx10 => PredNe,
        SetGtDx10 => PredGt,
        SetGeDx10 => PredGe,
        _ => return None,
    })
}
