//! Runs functions before and after legalisation on the same inputs.

mod model;

use model::{Lanes, Machine, Random, from_bytes, to_bytes};
use wavesmith_ir::Op::*;
use wavesmith_ir::analysis::{Dominators, Loops};
use wavesmith_ir::{
    Access, AddressSpace, AtomicOp, Block, Builder, Flags, FloatPredicate, Function, IntPredicate,
    Op, Param, Type, Value, decode_float,
};
use wavesmith_isa::Target;
use wavesmith_opt::legalize::{normalize_control_flow, unify_returns};

const WIDTHS: [u32; 11] = [1, 3, 8, 16, 17, 24, 32, 40, 64, 96, 128];
const FLOATS: [Type; 4] = [Type::F16, Type::BF16, Type::F32, Type::F64];
const POINTER: Type = Type::ptr(AddressSpace::LOCAL);
const SLOT: usize = 512;

fn build(body: impl FnOnce(&mut Builder)) -> Function {
    let mut function = Function::default();
    let entry = function.add_block();
    let mut builder = Builder::new(&mut function, entry);
    body(&mut builder);
    builder.emit(Return, Type::VOID, &[]);
    function
}

fn legalized(function: &Function) -> Function {
    let (mut function, target) = (function.clone(), Target::parse("gfx942", "").unwrap());
    super::legalize(&mut function, &target).unwrap();
    assert!(!super::legalize(&mut function, &target).unwrap(), "something illegal is left");
    function
}

fn run(
    function: &Function,
    args: &[Lanes],
    memory: &[u8],
    seed: u64,
) -> (Option<Vec<Lanes>>, Vec<u8>) {
    let mut machine = Machine {
        function,
        args,
        memory: memory.to_vec(),
        random: Random(seed),
        values: Default::default(),
    };
    (machine.run(), machine.memory)
}

fn load(builder: &mut Builder, ty: Type, slot: usize) -> Value {
    let address = builder.function.constant(POINTER, (slot * SLOT) as u64);
    builder.load(ty, address, Access::aligned(1))
}

/// Loads the arguments, and returns the result and stores it over the first.
fn through_memory(
    types: &[Type],
    body: impl FnOnce(&mut Builder, &[Value]) -> Value,
) -> (Function, Type) {
    let mut result = Value::default();
    let mut function = build(|builder| {
        let args: Vec<Value> =
            types.iter().enumerate().map(|(slot, &ty)| load(builder, ty, slot)).collect();
        result = body(builder, &args);
        let address = builder.function.constant(POINTER, 0);
        builder.store(address, result, Access::aligned(1));
    });
    function.set_args(function.terminator(Block::ENTRY), &[result]);
    let ty = function.ty(result);
    (function, ty)
}

/// How an expansion is judged.
#[derive(Clone, Copy)]
struct Check {
    ulps: u128,
    /// Which float arguments and results count.
    covers: fn(f64) -> bool,
}

const EXACT: Check = Check { ulps: 0, covers: |_| true };

impl Check {
    fn function(
        self,
        name: &str,
        types: &[Type],
        body: impl FnOnce(&mut Builder, &[Value]) -> Value,
    ) {
        let (before, ty) = through_memory(types, body);
        let (after, mut random, mut compared) = (legalized(&before), Random(7), 0);
        for seed in 0..if ty.is_float() { 1000 } else { 150 } {
            let args: Vec<Lanes> = types
                .iter()
                .map(|&ty| (0..ty.lanes()).map(|_| random.element(ty)).collect())
                .collect();
            let mut memory = vec![0; 3 * SLOT];
            for (slot, (lanes, &ty)) in args.iter().zip(types).enumerate() {
                memory[slot * SLOT..][..ty.bytes() as usize].copy_from_slice(&to_bytes(lanes, ty));
            }
            let covered = |lanes: &Lanes, ty: Type| {
                !ty.is_float() || (self.covers)(decode_float(lanes[0], ty.element()))
            };
            let Some(want) = run(&before, &[], &memory, seed).0.map(|results| results.concat())
            else {
                continue;
            };
            if !covered(&want, ty) || !args.iter().zip(types).all(|(lanes, &ty)| covered(lanes, ty))
            {
                continue;
            }
            let got = from_bytes(&run(&after, &[], &memory, seed).1, ty);
            let is_nan = |bits| ty.is_float() && decode_float(bits, ty.element()).is_nan();
            let agree = |(&got, &want): (&u128, &u128)| {
                got.abs_diff(want) <= self.ulps || is_nan(got) && is_nan(want)
            };
            assert!(
                got.iter().zip(&want).all(agree),
                "{name} {types:?} -> {ty} of {args:x?}: {got:x?}, not {want:x?}"
            );
            compared += 1;
        }
        assert!(compared > 0, "{name} {types:?} was never defined");
    }

    fn op(self, op: Op, ty: Type, types: &[Type]) {
        self.function(&format!("{op:?}"), types, |builder, args| builder.emit(op, ty, args));
    }
}

#[test]
fn integer_arithmetic_of_every_width() {
    use IntPredicate::*;
    let vectors = [Type::I1.with_lanes(5), Type::I16.with_lanes(5), Type::int(12).with_lanes(3)];
    for ty in WIDTHS.map(Type::int).into_iter().chain(vectors) {
        for op in [
            Add, Sub, Mul, UMulHi, SMulHi, UDiv, SDiv, URem, SRem, And, Or, Xor, UMin, UMax, SMin,
            SMax, UAddSat, SAddSat, USubSat, SSubSat,
        ] {
            EXACT.op(op, ty, &[ty, ty]);
        }
        for predicate in [Eq, Ne, Ult, Ule, Ugt, Uge, Slt, Sle, Sgt, Sge] {
            EXACT.op(ICmp(predicate), ty.with_element(Type::I1), &[ty, ty]);
        }
        for op in [Abs, CountOnes, LeadingZeros, TrailingZeros, BitReverse, Freeze] {
            EXACT.op(op, ty, &[ty]);
        }
        if ty.element_bits() % 16 == 0 {
            EXACT.op(ByteSwap, ty, &[ty]);
        }
        EXACT.op(Select, ty, &[Type::I1, ty, ty]);
        EXACT.op(Select, ty, &[ty.with_element(Type::I1), ty, ty]);
    }
}

#[test]
fn shifts_by_variables_and_constants() {
    for ty in WIDTHS.map(Type::int) {
        for (op, count) in [(Shl, 1), (LShr, 1), (AShr, 1), (FunnelShl, 2), (FunnelShr, 2)] {
            EXACT.op(op, ty, &vec![ty; count + 1]);
            for amount in [0, 1, 31, 32, 33, 64, 95] {
                EXACT.function(&format!("{op:?} {amount}"), &vec![ty; count], |builder, args| {
                    let amount = builder.function.constant(ty, amount % u64::from(ty.bits()));
                    builder.apply(op, &[args, &[amount]].concat())
                });
            }
        }
        EXACT.function("rotate", &[ty, ty], |builder, args| {
            builder.apply(FunnelShl, &[args[0], args[0], args[1]])
        });
    }
}

#[test]
fn division_by_constants_and_within_ranges() {
    let divisors = [
        1,
        2,
        3,
        6,
        7,
        14,
        19,
        64,
        641,
        1_000_000_007,
        i64::from(i32::MAX),
        i64::MAX,
        i64::MIN,
        -1,
        -2,
        -7,
        -64,
    ];
    for (from, ty) in [
        (8, 8),
        (16, 16),
        (12, 32),
        (20, 32),
        (31, 32),
        (32, 32),
        (32, 64),
        (50, 64),
        (64, 64),
        (64, 128),
    ] {
        let (from, ty) = (Type::int(from), Type::int(ty));
        for (op, extend) in [(UDiv, ZExt), (URem, ZExt), (SDiv, SExt), (SRem, SExt), (SDiv, ZExt)] {
            EXACT.function(&format!("{op:?}"), &[from, from], |builder, args| {
                let args = [0, 1].map(|at| builder.cast(extend, ty, args[at]));
                builder.apply(op, &args)
            });
            for divisor in
                divisors.into_iter().filter(|&divisor| divisor as u64 & ty.element_mask() != 0)
            {
                EXACT.function(&format!("{op:?} {ty} by {divisor}"), &[from], |builder, args| {
                    let dividend = builder.cast(extend, ty, args[0]);
                    builder.apply_constant(op, dividend, divisor as u64)
                });
            }
        }
    }
    for (op, extend, divisor) in [(UDiv, ZExt, 12), (SDiv, SExt, 12), (SDiv, SExt, -40)] {
        EXACT.function("exact division", &[Type::I32], |builder, args| {
            let factor = builder.cast(extend, Type::I64, args[0]);
            let args = [
                builder.apply_constant(Mul, factor, divisor as u64),
                builder.function.constant(Type::I64, divisor as u64),
            ];
            builder.emit_with(op, Type::I64, &args, 0, Flags::EXACT)
        });
    }
}

#[test]
fn conversions_round_once() {
    for from in WIDTHS.map(Type::int) {
        for to in WIDTHS.map(Type::int).into_iter().filter(|&to| to != from) {
            let ops: &[Op] = if to.bits() < from.bits() { &[Trunc] } else { &[ZExt, SExt] };
            ops.iter().for_each(|&op| EXACT.op(op, to, &[from]));
        }
        for float in FLOATS {
            [UiToFp, SiToFp].into_iter().for_each(|op| EXACT.op(op, float, &[from]));
            [FpToUi, FpToSi, FpToUiSat, FpToSiSat]
                .into_iter()
                .for_each(|op| EXACT.op(op, from, &[float]));
        }
    }
    for (narrow, wide) in [(0, 2), (0, 3), (1, 2), (1, 3)] {
        EXACT.op(FpExt, FLOATS[wide], &[FLOATS[narrow]]);
        EXACT.op(FpTrunc, FLOATS[narrow], &[FLOATS[wide]]);
    }
}

#[test]
fn exact_float_operations() {
    for ty in FLOATS {
        [FNeg, FAbs, Sqrt, Floor, RoundAway, FrexpMantissa]
            .into_iter()
            .for_each(|op| EXACT.op(op, ty, &[ty]));
        [FAdd, FMul, FRem, CopySign, FMin, FMinimum, FMaximum]
            .into_iter()
            .for_each(|op| EXACT.op(op, ty, &[ty, ty]));
        EXACT.op(FrexpExponent, Type::I32, &[ty]);
        EXACT.op(Ldexp, ty, &[ty, Type::I32]);
        EXACT.op(FCmp(FloatPredicate::ULT), Type::I1, &[ty, ty]);
        EXACT.op(FMul, ty.with_lanes(5), &[ty.with_lanes(5); 2]);
        // The model's `DivScale` does not scale, so this stays clear of the extremes.
        Check {
            ulps: 0,
            covers: |x| !x.is_normal() && !x.is_subnormal() || (1e-18..1e18).contains(&x.abs()),
        }
        .op(FDiv, ty, &[ty, ty]);
    }
    for mask in (0..1024).step_by(13) {
        EXACT.function("IsClass", &[Type::BF16], |builder, args| {
            builder.emit_with(IsClass, Type::I1, args, mask, Flags::empty())
        });
    }
}

#[test]
fn approximate_float_operations() {
    let within = |ulps| Check { ulps, ..EXACT };
    for ty in [Type::F16, Type::BF16, Type::F32] {
        [Exp, Exp2, Exp10, Log, Log2, Log10].into_iter().for_each(|op| within(2).op(op, ty, &[ty]));
        let moderate =
            Check { ulps: 16, covers: |x| !x.is_normal() || (0.1..4.0).contains(&x.abs()) };
        [Sin, Cos].into_iter().for_each(|op| moderate.op(op, ty, &[ty]));
        moderate.op(Pow, ty, &[ty, ty]);
    }
    for flushes in [false, true] {
        let covers: fn(f64) -> bool =
            if flushes { |x| !(x as f32).is_subnormal() } else { |_| true };
        for (op, count, half_ulps) in [(FDiv, 2, 5), (FDiv, 2, 0), (Sqrt, 1, 2), (Sqrt, 1, 0)] {
            if flushes || half_ulps > 0 {
                Check { ulps: u128::from(half_ulps / 2), covers }.function(
                    &format!("{op:?} {half_ulps}"),
                    &vec![Type::F32; count],
                    |builder, args| {
                        builder.function.attributes.flush_f32_denormals = flushes;
                        builder.emit_with(op, Type::F32, args, half_ulps, Flags::empty())
                    },
                );
            }
        }
    }
    let normal = Check {
        ulps: 1,
        covers: |x| x == 0.0 || !x.is_finite() || (1e-150..1e150).contains(&x.abs()),
    };
    normal.function("fast FDiv", &[Type::F64; 2], |builder, args| {
        builder.emit_with(FDiv, Type::F64, args, 0, Flags::APPROXIMATE)
    });
}

#[test]
fn vectors_as_data() {
    let shaped = |bits, lanes| Type::int(bits).with_lanes(lanes);
    for ty in [
        shaped(1, 7),
        shaped(8, 3),
        shaped(8, 8),
        shaped(16, 2),
        shaped(32, 5),
        shaped(128, 2),
        Type::F16.with_lanes(6),
    ] {
        EXACT.op(Extract, ty.element(), &[ty, Type::int(3)]);
        EXACT.op(Insert, ty, &[ty, ty.element(), Type::int(3)]);
    }
    let groups: [&[Type]; 3] = [
        &[shaped(1, 24), shaped(24, 1), shaped(8, 3), shaped(6, 4)],
        &[
            shaped(1, 128),
            Type::I128,
            shaped(64, 2),
            shaped(16, 8),
            Type::ptr(AddressSpace::BUFFER_RESOURCE),
        ],
        &[shaped(40, 3), shaped(120, 1), shaped(8, 15), shaped(60, 2)],
    ];
    for types in groups {
        types.iter().for_each(|&from| types.iter().for_each(|&to| EXACT.op(Bitcast, to, &[from])));
    }
}

#[test]
fn copies_and_fills() {
    let memory: Vec<u8> = (0..1024).map(|at| (at * 7 + at / 256) as u8).collect();
    for (op, to, from) in [(MemCopy, 512, 3), (MemMove, 9, 2), (MemMove, 2, 9), (MemSet, 5, 0xab)] {
        for (size, is_constant) in
            [0, 1, 7, 16, 47, 256, 301].into_iter().flat_map(|size| [(size, true), (size, false)])
        {
            let function = build(|builder| {
                builder.function.params = vec![
                    Param::new(POINTER),
                    Param::new(if op == MemSet { Type::I8 } else { POINTER }),
                    Param::new(Type::I64),
                ];
                let mut args = [0, 1, 2].map(|index| builder.function.param(index));
                args[2] = if is_constant {
                    builder.function.constant(Type::I64, size as u64)
                } else {
                    args[2]
                };
                builder.emit_with(op, Type::VOID, &args, Access::aligned(1).pack(), Flags::empty());
            });
            let mut want = memory.clone();
            if op == MemSet {
                want[to..to + size].fill(from as u8)
            } else {
                want.copy_within(from..from + size, to)
            }
            let args = [to, from, size].map(|arg| vec![arg as u128]);
            assert_eq!(run(&legalized(&function), &args, &memory, 0).1, want, "{op:?} of {size}");
        }
    }
}

#[test]
fn missing_atomics_touch_only_their_own_bytes() {
    let memory = [0x11, 0x22, 0x33, 0x44, 0x55, 0x66, 0x77, 0x88];
    let cases: [(AtomicOp, Type, u128, u128, u64); 5] = [
        (AtomicOp::Add, Type::I8, 1, 0xf0, 0x8877_6655_4433_1211),
        (AtomicOp::SMin, Type::I16, 6, 5, 0x8877_6655_4433_2211),
        (AtomicOp::DecrementWrap, Type::I16, 2, 5, 0x8877_6655_0005_2211),
        (AtomicOp::Nand, Type::I32, 4, 0xff, 0xffff_ffaa_4433_2211),
        (AtomicOp::SubSaturating, Type::I64, 0, 0x11, 0x8877_6655_4433_2200),
    ];
    for space in [AddressSpace::LOCAL, AddressSpace::PRIVATE] {
        for (atomic, ty, address, operand, want) in cases {
            let mut old = Value::default();
            let mut function = build(|builder| {
                builder.function.params = vec![Param::new(Type::ptr(space)), Param::new(ty)];
                let args = [0, 1].map(|index| builder.function.param(index));
                old = builder.emit_with(
                    Atomic,
                    ty,
                    &args,
                    Access { atomic, ..Access::aligned(ty.bytes()) }.pack(),
                    Flags::empty(),
                );
            });
            function.set_args(function.terminator(Block::ENTRY), &[old]);
            let (old, after) =
                run(&legalized(&function), &[vec![address], vec![operand]], &memory, 0);
            assert_eq!(after, want.to_le_bytes(), "{atomic:?}");
            assert_eq!(old, Some(vec![from_bytes(&memory[address as usize..], ty)]));
        }
    }
}

/// Blocks that hash an `i96` and switch on it to any others, until their fuel runs out.
fn tangle(random: &mut Random, count: usize) -> Function {
    let (mut function, wide) = (Function::default(), Type::int(96));
    (function.params, function.returns) = (vec![Param::new(Type::I32)], vec![Type::I32]);
    let blocks: Vec<Block> = (0..count).map(|_| function.add_block()).collect();
    let phis: Vec<[Value; 2]> = (blocks[1..].iter())
        .map(|&block| {
            [wide, Type::I32].map(|ty| Builder::new(&mut function, block).emit(Phi, ty, &[]))
        })
        .collect();
    for (number, &block) in blocks.iter().enumerate() {
        let mut builder = Builder::new(&mut function, block);
        let [state, fuel] = number.checked_sub(1).map(|at| phis[at]).unwrap_or_else(|| {
            let seed = builder.function.param(0);
            [builder.cast(ZExt, wide, seed), builder.function.constant(Type::I32, 30)]
        });
        let state = builder.apply_constant(Mul, state, random.next() | 1);
        let (state, fuel) = (
            builder.apply_constant(Add, state, random.next()),
            builder.apply_constant(Sub, fuel, 1),
        );
        let hash = builder.apply_constant(LShr, state, 60);
        let (hash, zero) =
            (builder.cast(Trunc, Type::I32, hash), builder.function.constant(Type::I32, 0));
        let (is_done, exit, rest) = (
            builder.icmp(IntPredicate::Eq, fuel, zero),
            builder.function.add_block(),
            builder.function.add_block(),
        );
        builder.branch(is_done, exit, rest);
        builder.block = exit;
        builder.emit(Return, Type::VOID, &[hash]);
        builder.block = rest;
        let mut args = vec![builder.cast(Trunc, Type::int(3), hash)];
        args.extend(
            (0..8)
                .filter(|_| random.below(2) == 0)
                .map(|case| builder.function.constant(Type::int(3), case)),
        );
        builder.emit(Switch, Type::VOID, &args);
        for _ in &args {
            let next = random.below(count - 1);
            function.add_edge(rest, blocks[next + 1]);
            function.push_arg(phis[next][0], state);
            function.push_arg(phis[next][1], fuel);
        }
    }
    function
}

#[test]
fn any_control_flow_becomes_reducible_branches_with_one_return() {
    let mut random = Random(1);
    for round in 0..200 {
        let before = tangle(&mut random, 2 + round % 12);
        let mut after = before.clone();
        assert!(normalize_control_flow(&mut after));
        let mut after = legalized(&after);
        unify_returns(&mut after);
        assert!(!Loops::compute(&after, &Dominators::compute(&after)).is_irreducible());
        let count = |op| after.insts().filter(|&inst| after.op(inst) == op).count();
        assert_eq!((count(Switch), count(Return)), (0, 1));
        for seed in 0..8 {
            assert_eq!(run(&after, &[vec![seed]], &[], 0), run(&before, &[vec![seed]], &[], 0));
        }
    }
}
