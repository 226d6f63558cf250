//! Addresses, loads, stores and atomics.

use wavesmith_ir::{
    Access, AddressSpace, Block, Flags, IntPredicate, Node, Op, Ordering, Scope, Type, Value,
};

use super::{Body, Item};
use crate::Result;
use crate::constant::sign_extend;
use crate::types::{Shape, Ty};

/// The largest alloca, in bytes.
const MAX_SLOT: u64 = 1 << 30;

/// A synchronisation scope by name, and whether it orders one address space only.
pub fn scope_named(name: &str) -> Result<(Scope, bool)> {
    let stem = if name == "one-as" { Some("") } else { name.strip_suffix("-one-as") };
    let scope = match stem.unwrap_or(name) {
        "" => Scope::System,
        "agent" | "cluster" => Scope::Agent,
        "workgroup" => Scope::Workgroup,
        "wavefront" => Scope::Wave,
        "singlethread" => Scope::Thread,
        _ => bail!("the synchronisation scope \"{name}\" is not supported"),
    };
    Ok((scope, stem.is_some()))
}

impl Body<'_, '_> {
    /// The access to a value of type `ty` with the stated alignment, or else the type's own.
    #[inline]
    pub fn access(&mut self, ty: Ty, align: Option<u32>) -> Result<Access> {
        Ok(Access::aligned(match align {
            Some(align) => align,
            None => self.unit.types.layout(ty)?.align,
        }))
    }

    pub fn alloca(
        &mut self,
        ty: Ty,
        count: Option<Item>,
        align: Option<u32>,
        space: u64,
    ) -> Result<Item> {
        let layout = self.unit.types.layout(ty)?;
        let count = match count {
            None => Some(1),
            Some(Item::Value(count)) => self.function.as_constant(count),
            Some(_) => None,
        };
        let Some(count) = count else { bail!("an alloca of a variable size is not supported") };
        let size = layout.size.saturating_mul(count);
        ensure!(size <= MAX_SLOT, "an alloca of {size} bytes is too large");
        ensure!(matches!(space, 0 | 5), "an alloca must be in address space 0 or 5, not {space}");
        if self.block != Block::ENTRY {
            self.flow.late_allocas.push((self.block, self.line));
        }
        let private = self.unit.types.pointer_to(AddressSpace::PRIVATE);
        let stated = self.unit.types.pointer(space)?;
        let slot = Node::pack_slot(size as u32, align.unwrap_or(layout.align));
        Ok(Item::Value(self.in_prologue(|body| {
            let mut builder = body.builder();
            let slot = builder.emit_with(Op::Alloca, private, &[], slot, Flags::empty());
            builder.cast(Op::AddrSpaceCast, stated, slot)
        })))
    }

    #[inline]
    pub(super) fn pointer(&mut self, item: Item) -> Result<Value> {
        let pointer = self.value(item)?;
        let ty = self.function.ty(pointer);
        ensure!(ty.is_ptr() && !ty.is_vector(), "expected a pointer, found {ty}");
        Ok(pointer)
    }

    /// `getelementptr`. Neighbouring constant indices become one addition.
    pub fn element_address(
        &mut self,
        mut ty: Ty,
        base: Item,
        indices: &[Item],
        flags: Flags,
    ) -> Result<Item> {
        let mut pointer = self.value(base)?;
        let base_type = self.function.ty(pointer);
        ensure!(base_type.is_ptr(), "expected a pointer, found {base_type}");
        let mut offset = 0i64;
        for (position, &index) in indices.iter().enumerate() {
            let index = self.value(index)?;
            let index_type = self.function.ty(index);
            ensure!(index_type.is_int(), "an index must be an integer, not {index_type}");
            pointer = self.splat(pointer, index_type.lanes());
            let known = self.uniform_constant(index);
            match (self.unit.types.shape(ty), ty) {
                _ if position == 0 => {}
                (Some(&Shape::Array { element, .. }), _) => ty = element,
                (_, Ty::Plain(vector)) => ty = Ty::Plain(vector.element()),
                _ => {
                    let Some(field) = known else {
                        bail!("the index of a field must be a constant")
                    };
                    let field = self.unit.types.field(ty, field as u64)?;
                    (ty, offset) = (field.ty, offset.wrapping_add(field.offset as i64));
                    continue;
                }
            }
            let stride = self.unit.types.layout(ty)?.size;
            if let Some(known) = known {
                offset = offset.wrapping_add(known.wrapping_mul(stride as i64));
            } else if stride != 0 {
                // The constant can wait until last only if no step goes backwards or is promised
                // to stay in bounds.
                if !flags.is_empty() && !flags.contains(Flags::NO_UNSIGNED_WRAP) {
                    pointer = self.add_bytes(pointer, std::mem::take(&mut offset), flags);
                }
                let pointer_type = self.function.ty(pointer);
                let args = [pointer, self.splat(index, pointer_type.lanes())];
                pointer = self.builder().emit_with(Op::PtrAdd, pointer_type, &args, stride, flags);
            }
        }
        Ok(Item::Value(self.add_bytes(pointer, offset, flags)))
    }

    /// The signed value of a constant that is the same in each lane.
    #[inline]
    fn uniform_constant(&self, mut value: Value) -> Option<i64> {
        if self.function.op(value) == Op::ConstVector {
            let lanes = self.function.args(value);
            value = lanes.iter().all(|&lane| lane == lanes[0]).then_some(lanes[0])?;
        }
        let bits = self.function.as_wide_constant(value)?;
        Some(sign_extend(bits, self.function.ty(value).element_bits()) as i64)
    }

    fn add_bytes(&mut self, pointer: Value, bytes: i64, flags: Flags) -> Value {
        if bytes == 0 {
            return pointer;
        }
        let ty = self.function.ty(pointer);
        let index_type = ty.with_element(Type::int(ty.element_bits().min(64)));
        let index = self.function.constant(index_type, bytes as u64);
        self.builder().emit_with(Op::PtrAdd, ty, &[pointer, index], 1, flags)
    }

    pub fn load(&mut self, ty: Ty, pointer: Item, access: Access) -> Result<Item> {
        let pointer = self.pointer(pointer)?;
        self.unit.types.layout(ty)?;
        self.for_each_member(ty, |body, ty, offset, _| {
            let mut builder = body.builder();
            let address = builder.offset(pointer, offset as i64);
            builder.load(ty, address, access.at_offset(offset))
        })
    }

    pub fn store(&mut self, pointer: Item, stored: Item, access: Access) -> Result<()> {
        let pointer = self.pointer(pointer)?;
        let Item::Members { .. } = stored else {
            let value = self.value(stored)?;
            self.builder().store(pointer, value, access);
            return Ok(());
        };
        let layout = self.unit.types.members(self.ty(stored))?;
        for (value, (_, offset)) in self.members(stored)?.into_iter().zip(layout) {
            let mut builder = self.builder();
            let address = builder.offset(pointer, offset as i64);
            builder.store(address, value, access.at_offset(offset));
        }
        Ok(())
    }

    /// An atomic operation is aligned to its size unless it says otherwise.
    pub fn atomic_access(&self, operand: Item, align: Option<u32>) -> Result<Access> {
        Ok(Access::aligned(align.unwrap_or(self.plain_type(operand)?.bytes().next_power_of_two())))
    }

    pub fn atomic(&mut self, pointer: Item, operand: Item, access: Access) -> Result<Item> {
        let args = [self.pointer(pointer)?, self.value(operand)?];
        let ty = self.function.ty(args[1]);
        Ok(Item::Value(self.builder().emit_with(
            Op::Atomic,
            ty,
            &args,
            access.pack(),
            Flags::empty(),
        )))
    }

    /// `cmpxchg`, which has a second ordering for when it fails.
    pub fn compare_swap(
        &mut self,
        operands: [Item; 3],
        mut access: Access,
        on_failure: Ordering,
    ) -> Result<Item> {
        access.ordering = match (access.ordering, on_failure) {
            (Ordering::Release, Ordering::Acquire) => Ordering::AcquireRelease,
            (on_success, _) => on_success.max(on_failure),
        };
        let args = [self.pointer(operands[0])?, self.value(operands[1])?, self.value(operands[2])?];
        let ty = self.function.ty(args[1]);
        let mut builder = self.builder();
        let old = builder.emit_with(Op::CompareSwap, ty, &args, access.pack(), Flags::empty());
        let swapped = builder.icmp(IntPredicate::Eq, old, args[1]);
        let fields = vec![Ty::Plain(ty), Ty::Plain(Type::I1)];
        let pair = self.unit.types.literal(Shape::Struct { fields, packed: false });
        self.gather(pair, &[old, swapped])
    }

    pub fn fence(&mut self, access: Access) {
        self.builder().emit_with(Op::Fence, Type::VOID, &[], access.pack(), Flags::empty());
    }

    /// A masked load or store, lane by lane. `address` is that of lane 0, or one for each lane.
    /// `data` is what is stored, or what a load gives in the lanes that are off.
    pub(super) fn masked(
        &mut self,
        op: Op,
        [address, mask, data]: [Item; 3],
        access: Access,
    ) -> Result<Item> {
        let (ty, address_type) = (self.plain_type(data)?, self.plain_type(address)?);
        self.expect_type(mask, Ty::Plain(ty.with_element(Type::I1)))?;
        let addressed = address_type.is_ptr() && [1, ty.lanes()].contains(&address_type.lanes());
        ensure!(addressed, "{address_type} cannot address the lanes of {ty}");
        ensure!(ty.element_bits().is_multiple_of(8), "a masked access to {ty} is not supported");
        let (addresses, mask, mut data) =
            (self.lanes(address)?, self.lanes(mask)?, self.lanes(data)?);
        for (lane, element) in data.iter_mut().enumerate() {
            let (base, offset) = match addresses.get(lane) {
                Some(&own) => (own, 0),
                None => (addresses[0], lane as u64 * u64::from(ty.element().bytes())),
            };
            let loaded = self.only_if(mask[lane], |body| {
                let mut builder = body.builder();
                let (address, access) =
                    (builder.offset(base, offset as i64), access.at_offset(offset));
                if op == Op::Store {
                    builder.store(address, *element, access);
                    return None;
                }
                Some([builder.load(ty.element(), address, access), *element])
            });
            *element = loaded.unwrap_or(*element);
        }
        if op == Op::Store { Ok(Item::Nothing) } else { self.vector_of(&data) }
    }
}
