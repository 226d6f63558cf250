//! Calls of `llvm.*` functions, as plain operations.

use smallvec::SmallVec;
use wavesmith_ir::{
    Access, AddressSpace, AtomicOp, Builder, Flags, FloatPredicate, IntPredicate, Intrinsic, Op,
    Ordering, Scope, Type, Value,
};

use super::{Body, Call, Item, Values};
use crate::Result;
use crate::builtin::Builtin;
use crate::types::Ty;
use crate::unit::{SymbolIndex, checked_alignment};

/// The address space of an R600 kernel's arguments.
const R600_ARGUMENTS: AddressSpace = AddressSpace(7);

impl Body<'_, '_> {
    pub(super) fn call_builtin(
        &mut self,
        symbol: SymbolIndex,
        builtin: Builtin,
        call: Call<'_>,
    ) -> Result<Item> {
        let result = self.expand(builtin, call).and_then(|item| {
            self.expect_type(
                item,
                if call.result == Ty::VOID { Ty::Abstract } else { call.result },
            )?;
            Ok(item)
        });
        result.map_err(|mut error| {
            error.message =
                format!("@{}: {}", self.unit.symbols[symbol as usize].name, error.message);
            error
        })
    }

    /// The builtins that take their arguments as they come.
    fn expand(&mut self, builtin: Builtin, call: Call<'_>) -> Result<Item> {
        let mut args = Values::new();
        match (builtin, call.arguments) {
            (Builtin::Ignored, _) => return self.undef(call.result),
            (Builtin::Identity, [first, ..]) => return Ok(first.item),
            (Builtin::Target(intrinsic, imm), _) => {
                self.flatten_arguments(call, &mut args)?;
                return self.emit_call(Op::Intrinsic(intrinsic), &args, imm, call);
            }
            (Builtin::Reduce(op), [start @ .., vector]) => {
                let has_start = matches!(op, Op::FAdd | Op::FMul);
                ensure!(start.len() == usize::from(has_start), "wrong number of arguments");
                return self.reduce(op, start.first().map(|it| it.item), vector.item, call.flags);
            }
            (Builtin::Subvector | Builtin::InsertSubvector | Builtin::Reverse, _) => {
                return self.rearrange(builtin, call);
            }
            (Builtin::MaskedLoad | Builtin::MaskedStore, _) => {
                return self.masked_call(builtin, call);
            }
            _ => {}
        }
        for argument in call.arguments {
            args.push(self.value(argument.item)?);
        }
        let results = match builtin {
            Builtin::Plain(op, arity) => {
                ensure!(args.len() == arity.into(), "expected {arity} arguments");
                let ty = self.unit.types.plain(call.result)?;
                return Ok(Item::Value(self.emit(op, ty, &args, call.flags)));
            }
            Builtin::Bulk(op) => return self.bulk(op, &args, call),
            Builtin::Atomic(atomic) => return self.retired_atomic(atomic, &args),
            Builtin::GridDword(dword) => return self.grid_dword(dword),
            _ => {
                let members = self.unit.types.members(call.result)?;
                let Some(&(ty, _)) = members.last() else { bail!("it must have a result") };
                let mut arithmetic = Arithmetic { builder: self.builder(), flags: call.flags };
                arithmetic.expand(builtin, &args, ty)?
            }
        };
        self.gather(call.result, &results)
    }

    fn immediate(&mut self, item: Item) -> Result<u64> {
        let value = self.value(item)?;
        immediate(&self.builder(), value)
    }

    fn reduce(&mut self, op: Op, start: Option<Item>, vector: Item, flags: Flags) -> Result<Item> {
        let ty = self.plain_type(vector)?.element();
        let mut lanes = self.lanes(vector)?;
        let in_order = start.is_some() && !flags.contains(Flags::REASSOCIATE);
        while !in_order && lanes.len() > 1 {
            let pairs = lanes.chunks(2).map(|pair| match *pair {
                [only] => only,
                _ => self.emit(op, ty, pair, flags),
            });
            lanes = pairs.collect();
        }
        if let Some(start) = start {
            lanes.insert(0, self.value(start)?);
        }
        let rest = lanes[1..].iter();
        Ok(Item::Value(rest.fold(lanes[0], |sum, &lane| self.emit(op, ty, &[sum, lane], flags))))
    }

    fn rearrange(&mut self, builtin: Builtin, call: Call<'_>) -> Result<Item> {
        let Some(first) = call.arguments.first() else { bail!("wrong number of arguments") };
        let mut lanes = self.lanes(first.item)?;
        let range =
            |start: u64, count: u32| start as usize..start.saturating_add(count.into()) as usize;
        match (builtin, &call.arguments[1..]) {
            (Builtin::Reverse, []) => lanes.reverse(),
            (Builtin::Subvector, [start]) => {
                let range =
                    range(self.immediate(start.item)?, self.unit.types.plain(call.result)?.lanes());
                let Some(part) = lanes.get(range) else { bail!("the lanes are out of range") };
                lanes = part.into();
            }
            (Builtin::InsertSubvector, [part, start]) => {
                let ty = self.plain_type(part.item)?;
                ensure!(ty.element() == self.function.ty(lanes[0]), "the elements differ in type");
                let range = range(self.immediate(start.item)?, ty.lanes());
                let Some(place) = lanes.get_mut(range) else { bail!("the lanes are out of range") };
                place.copy_from_slice(&self.lanes(part.item)?);
            }
            _ => bail!("wrong number of arguments"),
        }
        self.vector_of(&lanes)
    }

    /// Before LLVM 22 the alignment is an argument, after the address; since, it is an attribute.
    fn masked_call(&mut self, builtin: Builtin, call: Call<'_>) -> Result<Item> {
        let (op, at) = if builtin == Builtin::MaskedLoad { (Op::Load, 0) } else { (Op::Store, 1) };
        let mut items: Vec<Item> = call.arguments.iter().map(|argument| argument.item).collect();
        let align = match items.len() {
            3 => call.arguments[at].attributes.align,
            4 => checked_alignment(self.immediate(items.remove(at + 1))?.max(1))?,
            _ => bail!("wrong number of arguments"),
        };
        items.rotate_left(at);
        self.masked(op, [items[0], items[1], items[2]], Access::aligned(align.max(1)))
    }

    fn bulk(&mut self, op: Op, args: &[Value], call: Call<'_>) -> Result<Item> {
        let &[to, from, length, volatile] = args else { bail!("expected 4 arguments") };
        let pointers = &call.arguments[..if op == Op::MemSet { 1 } else { 2 }];
        let align = pointers.iter().map(|it| it.attributes.align).min().unwrap_or(1).max(1);
        let mut builder = self.builder();
        let access =
            Access { volatile: immediate(&builder, volatile)? != 0, ..Access::aligned(align) };
        builder.emit_with(op, Type::VOID, &[to, from, length], access.pack(), Flags::empty());
        Ok(Item::Nothing)
    }

    /// These named the hardware's instruction, so they vouch for the memory that it needs.
    fn retired_atomic(&mut self, atomic: AtomicOp, args: &[Value]) -> Result<Item> {
        let &[pointer, operand, ref rest @ ..] = args else {
            bail!("expected at least 2 arguments")
        };
        let ordering = match rest.first().and_then(|&it| self.function.as_constant(it)) {
            Some(2) => Ordering::Monotonic,
            Some(4) => Ordering::Acquire,
            Some(5) => Ordering::Release,
            Some(6) => Ordering::AcquireRelease,
            _ => Ordering::Sequential,
        };
        let access = Access {
            atomic,
            ordering,
            scope: Scope::Agent,
            no_fine_grained: true,
            ignore_denormal_mode: true,
            not_private: true,
            ..self.atomic_access(Item::Value(operand), None)?
        };
        self.atomic(Item::Value(pointer), Item::Value(operand), access)
    }

    fn grid_dword(&mut self, dword: u8) -> Result<Item> {
        ensure!(self.unit.types.narrow_pointers, "it exists on R600 only");
        let pointer = self.unit.types.pointer_to(R600_ARGUMENTS);
        let mut builder = self.builder();
        let arguments = builder.intrinsic(Intrinsic::KernargPtr, pointer, &[]);
        let address = builder.offset(arguments, 4 * i64::from(dword));
        let access = Access { invariant: true, ..Access::aligned(4) };
        Ok(Item::Value(builder.load(Type::I32, address, access)))
    }
}

fn immediate(builder: &Builder<'_>, value: Value) -> Result<u64> {
    match builder.function.as_constant(value) {
        Some(bits) => Ok(bits),
        None => bail!("an argument that must be a constant is not one"),
    }
}

/// The expansions that work lane by lane.
struct Arithmetic<'f> {
    builder: Builder<'f>,
    flags: Flags,
}

impl Arithmetic<'_> {
    fn ty(&self, value: Value) -> Type {
        self.builder.function.ty(value)
    }

    fn constant(&mut self, ty: Type, bits: u128) -> Value {
        self.builder.function.wide_constant(ty, bits)
    }

    fn float(&mut self, op: Op, args: &[Value]) -> Value {
        self.builder.emit_with(op, self.ty(args[0]), args, 0, self.flags)
    }

    fn is_negative(&mut self, value: Value) -> Value {
        let zero = self.constant(self.ty(value), 0);
        self.builder.icmp(IntPredicate::Slt, value, zero)
    }

    /// `result` is the type of the last result.
    fn expand(
        &mut self,
        builtin: Builtin,
        args: &[Value],
        result: Type,
    ) -> Result<SmallVec<[Value; 2]>> {
        let Some(ty) = args.first().map(|&first| self.ty(first)) else {
            bail!("it needs an argument")
        };
        let is_int = |value| self.ty(value).is_int();
        let single = match (builtin, args) {
            (Builtin::WithPoisonFlag(op), &[x, poison]) => {
                let exact = op != Op::Abs && immediate(&self.builder, poison)? != 0;
                let flags = if exact { Flags::EXACT } else { Flags::empty() };
                self.builder.emit_with(op, ty, &[x], 0, flags)
            }
            (Builtin::WithOverflow { op, signed }, &[a, b]) if ty.is_int() => {
                return Ok(self.with_overflow(op, signed, a, b).into());
            }
            (Builtin::ThreeWayCompare { signed }, &[a, b]) if result.is_int() => {
                let greater = if signed { IntPredicate::Sgt } else { IntPredicate::Ugt };
                let [above, below] = [greater, greater.swapped()].map(|predicate| {
                    let holds = self.builder.icmp(predicate, a, b);
                    self.builder.emit(Op::ZExt, result, &[holds])
                });
                self.builder.apply(Op::Sub, &[above, below])
            }
            (Builtin::SaturatingShift { signed }, &[x, amount]) if ty.is_int() => {
                self.saturating_shift(signed, x, amount)
            }
            (Builtin::RoundToInt(op), &[x]) => {
                let rounded = self.float(op, &[x]);
                self.builder.emit(Op::FpToSi, result, &[rounded])
            }
            (Builtin::IsClass, &[x, mask]) => {
                let mask = immediate(&self.builder, mask)? & 0x3ff;
                self.builder.emit_with(Op::IsClass, result, &[x], mask, Flags::empty())
            }
            (Builtin::Ldexp, &[x, exponent]) if is_int(exponent) => {
                let exponent = self.clamped_to_i32(exponent);
                self.float(Op::Ldexp, &[x, exponent])
            }
            (Builtin::Frexp, &[x]) if result.is_int() => {
                let mantissa = self.float(Op::FrexpMantissa, &[x]);
                let exponent =
                    self.builder.emit(Op::FrexpExponent, ty.with_element(Type::I32), &[x]);
                return Ok([mantissa, self.builder.resize(Op::SExt, result, exponent)].into());
            }
            (Builtin::Modf, &[x]) if ty.is_float() => return Ok(self.modf(x).into()),
            (Builtin::SinCos, &[x]) => {
                return Ok([Op::Sin, Op::Cos].map(|op| self.float(op, &[x])).into());
            }
            (Builtin::PowInt, &[x, n]) if ty.is_float() && is_int(n) && !self.ty(n).is_vector() => {
                self.integer_power(x, n)
            }
            (Builtin::PointerMask, &[pointer, mask]) if ty.is_ptr() && ty.element_bits() <= 128 => {
                self.mask_pointer(pointer, mask)
            }
            (Builtin::IsConstant, &[x]) => {
                self.constant(Type::I1, self.builder.function.op(x).is_constant().into())
            }
            (Builtin::ObjectSize, &[_, least, ..]) if result.is_int() => {
                let unknown = if immediate(&self.builder, least)? != 0 { 0 } else { u128::MAX };
                self.constant(result, unknown)
            }
            (Builtin::ToHalfBits, &[x]) => {
                let half = self.builder.emit(Op::FpTrunc, Type::F16, &[x]);
                self.builder.emit(Op::Bitcast, result, &[half])
            }
            (Builtin::FromHalfBits, &[bits]) => {
                let half = self.builder.emit(Op::Bitcast, Type::F16, &[bits]);
                self.builder.emit(Op::FpExt, result, &[half])
            }
            _ => bail!("wrong number or types of arguments"),
        };
        Ok(SmallVec::from_slice(&[single]))
    }

    fn with_overflow(&mut self, op: Op, signed: bool, a: Value, b: Value) -> [Value; 2] {
        let ty = self.ty(a);
        let result = self.builder.apply(op, &[a, b]);
        let overflows = match (op, signed) {
            (Op::Add, false) => self.builder.icmp(IntPredicate::Ult, result, a),
            (Op::Sub, false) => self.builder.icmp(IntPredicate::Ult, a, b),
            (Op::Add | Op::Sub, true) => {
                // The result falls on the side of `a` that the sign of `b` says, unless it wraps.
                let side = if op == Op::Add { IntPredicate::Slt } else { IntPredicate::Sgt };
                let checks = [self.builder.icmp(side, result, a), self.is_negative(b)];
                self.builder.apply(Op::Xor, &checks)
            }
            _ => {
                let high =
                    self.builder.apply(if signed { Op::SMulHi } else { Op::UMulHi }, &[a, b]);
                let expected = match signed {
                    true => self.builder.apply_constant(
                        Op::AShr,
                        result,
                        u64::from(ty.element_bits() - 1),
                    ),
                    false => self.constant(ty, 0),
                };
                self.builder.icmp(IntPredicate::Ne, high, expected)
            }
        };
        [result, overflows]
    }

    fn saturating_shift(&mut self, signed: bool, x: Value, amount: Value) -> Value {
        let ty = self.ty(x);
        let shifted = self.builder.apply(Op::Shl, &[x, amount]);
        let restored =
            self.builder.apply(if signed { Op::AShr } else { Op::LShr }, &[shifted, amount]);
        let fits = self.builder.icmp(IntPredicate::Eq, restored, x);
        let limit = if signed {
            let sign = 1u128 << (ty.element_bits() - 1);
            let (least, most) = (self.constant(ty, sign), self.constant(ty, sign - 1));
            let negative = self.is_negative(x);
            self.builder.select(negative, least, most)
        } else {
            self.constant(ty, u128::MAX)
        };
        self.builder.select(fits, shifted, limit)
    }

    fn clamped_to_i32(&mut self, mut value: Value) -> Value {
        let ty = self.ty(value);
        if ty.element_bits() > 32 {
            for (op, bound) in [(Op::SMin, i32::MAX), (Op::SMax, i32::MIN)] {
                let bound = self.constant(ty, i128::from(bound) as u128);
                value = self.builder.apply(op, &[value, bound]);
            }
        }
        self.builder.resize(Op::SExt, ty.with_element(Type::I32), value)
    }

    fn modf(&mut self, x: Value) -> [Value; 2] {
        let whole = self.float(Op::RoundToZero, &[x]);
        let difference = self.float(Op::FSub, &[x, whole]);
        // An infinity has no fraction, though the difference is a NaN.
        let is_whole = self.builder.fcmp(FloatPredicate::OEQ, x, whole);
        let zero = self.constant(self.ty(x), 0);
        let fraction = self.builder.select(is_whole, zero, difference);
        [self.float(Op::CopySign, &[fraction, x]), whole]
    }

    /// By squaring. An unknown exponent takes one step for each of its bits.
    fn integer_power(&mut self, x: Value, n: Value) -> Value {
        let (ty, exponent_type) = (self.ty(x), self.ty(n));
        let one = self.builder.function.float_constant(ty, 1.0);
        let known = self.builder.function.as_signed_constant(n);
        let magnitude = known.is_none().then(|| self.builder.apply(Op::Abs, &[n]));
        let steps = known.map_or(exponent_type.bits(), |n| 64 - n.unsigned_abs().leading_zeros());
        let (mut product, mut square) = (one, x);
        for bit in 0..steps {
            if bit > 0 {
                square = self.float(Op::FMul, &[square, square]);
            }
            if known.is_some_and(|n| n.unsigned_abs() >> bit & 1 == 0) {
                continue;
            }
            let next =
                if product == one { square } else { self.float(Op::FMul, &[product, square]) };
            product = magnitude.map_or(next, |magnitude| {
                let shifted = self.builder.apply_constant(Op::LShr, magnitude, bit.into());
                let is_set = self.builder.cast(Op::Trunc, Type::I1, shifted);
                self.builder.select(is_set, next, product)
            });
        }
        if known.is_some_and(|n| n >= 0) {
            return product;
        }
        let (reciprocal, negative) = (self.float(Op::FDiv, &[one, product]), self.is_negative(n));
        self.builder.select(negative, reciprocal, product)
    }

    /// Subtracts the bits that the mask clears, so that the pointer stays within its object.
    fn mask_pointer(&mut self, pointer: Value, mask: Value) -> Value {
        let ty = self.ty(pointer);
        let bits = self.builder.cast(Op::Bitcast, ty.as_int(), pointer);
        let low = self.builder.resize(Op::ZExt, self.ty(mask), bits);
        let kept = self.builder.apply(Op::And, &[low, mask]);
        let step = self.builder.apply(Op::Sub, &[kept, low]);
        self.builder.emit_with(Op::PtrAdd, ty, &[pointer, step], 1, Flags::empty())
    }
}
