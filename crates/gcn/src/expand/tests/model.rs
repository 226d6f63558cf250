//! Runs one thread of a function, with hardware approximations that err as far as they may.

use cranelift_entity::SecondaryMap;
use wavesmith_ir::{
    Block, Function, Intrinsic, Op, Type, Value, decode_float, encode_float, evaluate,
};

pub type Lanes = Vec<u128>;

pub struct Random(pub u64);

impl Random {
    pub fn next(&mut self) -> u64 {
        self.0 = self.0.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (self.0 ^ self.0 >> 29).wrapping_mul(0xbf58476d1ce4e5b9).rotate_left(23)
    }

    pub fn below(&mut self, limit: usize) -> usize {
        (self.next() % limit as u64) as usize
    }

    /// Bits of an element, with small numbers, runs of ones and special floats made likely.
    pub fn element(&mut self, ty: Type) -> u128 {
        let bits = ty.element_bits();
        let (all, noise) =
            (u128::MAX >> (128 - bits), u128::from(self.next()) << 64 | u128::from(self.next()));
        let shift = self.below(bits as usize);
        all & match (self.below(6), ty.is_float()) {
            (0, true) => {
                let special = [
                    0.0,
                    -0.0,
                    1.0,
                    -1.0,
                    0.5,
                    -2.5,
                    3.0,
                    f64::INFINITY,
                    f64::NEG_INFINITY,
                    f64::NAN,
                ];
                encode_float(special[self.below(special.len())], ty.element())
            }
            (1 | 2, true) => encode_float(
                self.next() as i64 as f64 / 2f64.powi(self.below(70) as i32),
                ty.element(),
            ),
            (0, _) => !((noise & all) >> shift),
            (1, _) => (1u128 << shift).wrapping_add(noise % 3).wrapping_sub(1),
            (2 | 3, _) => (noise & all) >> shift,
            _ => noise,
        }
    }
}

pub struct Machine<'a> {
    pub function: &'a Function,
    pub args: &'a [Lanes],
    pub memory: Vec<u8>,
    pub random: Random,
    pub values: SecondaryMap<Value, Lanes>,
}

impl Machine<'_> {
    /// The results. Whatever is undefined comes out as `None`.
    pub fn run(&mut self) -> Option<Vec<Lanes>> {
        let (function, mut block) = (self.function, Block::ENTRY);
        loop {
            let (&last, body) = function.blocks[block].insts.split_last().unwrap();
            for &inst in body.iter().filter(|&&inst| function.op(inst) != Op::Phi) {
                self.values[inst] = self.execute(inst);
            }
            let args: Vec<Lanes> = function.args(last).iter().map(|&arg| self.read(arg)).collect();
            let successor = match function.op(last) {
                Op::Return => {
                    return args.iter().flatten().all(|&lane| lane != POISON).then_some(args);
                }
                Op::Branch => usize::from(args[0][0] == 0),
                Op::Switch => {
                    args[1..].iter().position(|case| *case == args[0]).map_or(0, |case| case + 1)
                }
                _ => 0,
            };
            let edge = function.blocks[block].succs[successor];
            let phis = function.phis(edge.block);
            let incoming: Vec<Lanes> =
                phis.iter().map(|&phi| self.read(function.arg(phi, edge.index as usize))).collect();
            phis.iter().zip(incoming).for_each(|(&phi, lanes)| self.values[phi] = lanes);
            block = edge.block;
        }
    }

    fn read(&self, value: Value) -> Lanes {
        let function = self.function;
        match function.op(value) {
            Op::Const | Op::WideConst => Vec::from_iter(function.as_wide_constant(value)),
            Op::ConstVector => {
                function.args(value).iter().flat_map(|&lane| self.read(lane)).collect()
            }
            Op::Undef => vec![POISON; function.ty(value).lanes() as usize],
            Op::Param => self.args[function[value].imm as usize].clone(),
            _ => self.values[value].clone(),
        }
    }

    fn execute(&mut self, inst: Value) -> Lanes {
        let (function, node) = (self.function, self.function[inst]);
        let args: Vec<Lanes> = function.args(inst).iter().map(|&arg| self.read(arg)).collect();
        let (ty, from, first) = (node.ty, function.ty(function.arg(inst, 0)), args[0][0] as usize);
        match node.op {
            Op::Vector => args.concat(),
            Op::Result => vec![args[0][node.imm as usize]],
            Op::Extract => vec![*args[0].get(args[1][0] as usize).unwrap_or(&POISON)],
            Op::Insert if args[2][0] >= ty.lanes().into() => vec![POISON; ty.lanes() as usize],
            Op::Insert => (0..)
                .zip(&args[0])
                .map(|(at, &old)| if at == args[2][0] { args[1][0] } else { old })
                .collect(),
            Op::Bitcast if args[0].contains(&POISON) => vec![POISON; ty.lanes() as usize],
            Op::Bitcast => from_bytes(&to_bytes(&args[0], from), ty),
            Op::PtrAdd => vec![u128::from((first as u32).wrapping_add(args[1][0] as u32))],
            Op::Load => from_bytes(&self.memory[first..], ty),
            Op::Store | Op::CompareSwap => {
                let old = from_bytes(&self.memory[first..], function.ty(function.arg(inst, 1)));
                if node.op == Op::Store || old == args[1] {
                    let bytes = to_bytes(&args[args.len() - 1], function.ty(function.arg(inst, 1)));
                    self.memory[first..][..bytes.len()].copy_from_slice(&bytes);
                }
                old
            }
            Op::Intrinsic(Intrinsic::DivScale) => vec![args[1 - args[2][0] as usize][0], 0],
            _ => {
                let lane = |at: usize| {
                    let lane: Lanes = args.iter().map(|arg| arg[at % arg.len()]).collect();
                    match node.op {
                        Op::Select if lane[0] != POISON => lane[2 - lane[0] as usize],
                        _ if lane.contains(&POISON) => POISON,
                        Op::Intrinsic(intrinsic) => self.hardware(intrinsic, from, &lane),
                        op => evaluate(op, ty, from, node.imm, &lane).unwrap_or(POISON),
                    }
                };
                (0..ty.lanes() as usize).map(lane).collect()
            }
        }
    }

    fn hardware(&mut self, intrinsic: Intrinsic, ty: Type, bits: &[u128]) -> u128 {
        let flush = |x: f64| if ty == Type::F32 && (x as f32).is_subnormal() { 0.0 * x } else { x };
        let numbers: Vec<f64> = bits.iter().map(|&bits| decode_float(bits, ty)).collect();
        let x = flush(numbers[0]);
        let exact = match intrinsic {
            Intrinsic::Rcp => x.recip(),
            Intrinsic::Rsq => x.sqrt().recip(),
            Intrinsic::Sqrt => x.sqrt(),
            Intrinsic::Exp2 => x.exp2(),
            Intrinsic::Log2 => x.log2(),
            Intrinsic::Sin => (x * std::f64::consts::TAU).sin(),
            Intrinsic::Cos => (x * std::f64::consts::TAU).cos(),
            Intrinsic::Median => return encode_float(x.max(numbers[1]).min(numbers[2]), ty),
            Intrinsic::FrexpMantissa => {
                return evaluate(Op::FrexpMantissa, ty, ty, 0, bits).unwrap();
            }
            Intrinsic::FrexpExponent => {
                return evaluate(Op::FrexpExponent, Type::I32, ty, 0, bits).unwrap();
            }
            Intrinsic::DivFmas => return evaluate(Op::Fma, ty, ty, 0, &bits[..3]).unwrap(),
            _ if numbers[1..].iter().all(|x| x.is_finite() && *x != 0.0) => return bits[0],
            _ => return encode_float(numbers[2] / numbers[1], ty),
        };
        let error = match ty {
            Type::F64 => 2f64.powi(-24),
            Type::F32 => 0.49 * 2f64.powi(-23) / 2.0,
            _ => 0.0,
        };
        encode_float(flush(exact * (1.0 + error * (self.random.below(3) as f64 - 1.0))), ty)
    }
}

/// Marks an undefined lane. No test makes these bits by chance.
const POISON: u128 = 0xdead_beef_0123_4567_89ab_cdef_dead_beef;

pub fn to_bytes(lanes: &[u128], ty: Type) -> Vec<u8> {
    let (mut bytes, width) = (vec![0; ty.bytes() as usize], ty.element_bits() as usize);
    for bit in 0..ty.bits() as usize {
        bytes[bit / 8] |= ((lanes[bit / width] >> (bit % width)) as u8 & 1) << (bit % 8);
    }
    bytes
}

pub fn from_bytes(bytes: &[u8], ty: Type) -> Lanes {
    let (mut lanes, width) = (vec![0; ty.lanes() as usize], ty.element_bits() as usize);
    for bit in 0..ty.bits() as usize {
        lanes[bit / width] |= u128::from(bytes[bit / 8] >> (bit % 8) & 1) << (bit % width);
    }
    lanes
}
