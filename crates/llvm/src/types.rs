//! LLVM's types, their layout in memory, and how aggregates flatten into members.

use std::borrow::Cow;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use wavesmith_ir::{AddressSpace, Type};

use crate::{MAX_NESTING, Result};

/// The most scalars and vectors that an aggregate may have when it is used as a value.
const MAX_MEMBERS: u64 = 4096;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Ty {
    /// A scalar, a vector or `void`.
    Plain(Type),
    /// A structure or an array, by its index in [`Types`].
    Aggregate(u32),
    /// A token, a label or metadata: nothing that a register holds.
    Abstract,
}

impl Ty {
    pub const VOID: Self = Self::Plain(Type::VOID);
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Shape {
    Array { element: Ty, length: u64 },
    Struct { fields: Vec<Ty>, packed: bool },
    Opaque,
}

#[derive(Clone, Copy)]
pub struct Layout {
    /// With the padding that an array would put after it.
    pub size: u64,
    pub align: u32,
    members: u64,
    /// How deeply aggregates nest in it.
    height: u32,
}

struct Aggregate<'a> {
    shape: Shape,
    name: Option<Cow<'a, str>>,
    layout: Option<Layout>,
    /// For each field of a structure, its offset and the index of its first member.
    starts: Vec<(u64, u64)>,
}

/// A field of a structure or an element of an array.
pub struct Field {
    pub ty: Ty,
    pub offset: u64,
    pub first_member: usize,
}

/// The scalars and vectors of a type, with their offsets.
pub type Members = SmallVec<[(Type, u64); 4]>;

#[derive(Default)]
pub struct Types<'a> {
    /// Every pointer has 32 bits, as on R600.
    pub narrow_pointers: bool,
    aggregates: Vec<Aggregate<'a>>,
    literal: FxHashMap<Shape, u32>,
    named: FxHashMap<Cow<'a, str>, u32>,
}

impl<'a> Types<'a> {
    #[inline]
    pub fn integer(bits: u64) -> Result<Type> {
        let most = Type::MAX_INT_BITS;
        ensure!(
            (1..=most.into()).contains(&bits),
            "i{bits} is not supported: 1 to {most} bits are"
        );
        Ok(Type::int(bits as u32))
    }

    #[inline]
    pub fn pointer(&self, space: u64) -> Result<Type> {
        let last = if self.narrow_pointers { Type::MAX_ADDRESS_SPACE } else { 8 };
        ensure!(space <= last.into(), "address space {space} is not supported");
        Ok(self.pointer_to(AddressSpace(space as u8)))
    }

    #[inline]
    pub fn pointer_to(&self, space: AddressSpace) -> Type {
        if self.narrow_pointers { Type::sized_ptr(space, 32) } else { Type::ptr(space) }
    }

    #[inline]
    pub fn vector(element: Ty, lanes: u64) -> Result<Type> {
        let element = match element {
            Ty::Plain(element) if element != Type::VOID && !element.is_vector() => element,
            _ => bail!("the elements of a vector must be integers, floats or pointers"),
        };
        let most = Type::MAX_LANES;
        ensure!((1..=most.into()).contains(&lanes), "a vector must have 1 to {most} elements");
        // The IR takes this for a scalar, which is aligned less strictly.
        let misaligned = lanes == 1 && element.is_int() && element.bits() > 64;
        ensure!(!misaligned, "<1 x {element}> is not supported");
        Ok(element.with_lanes(lanes as u32))
    }

    /// A new aggregate that is distinct from all others.
    pub fn add(&mut self, shape: Shape, name: Option<Cow<'a, str>>) -> u32 {
        self.aggregates.push(Aggregate { shape, name, layout: None, starts: Vec::new() });
        self.aggregates.len() as u32 - 1
    }

    pub fn literal(&mut self, shape: Shape) -> Ty {
        if let Some(&index) = self.literal.get(&shape) {
            return Ty::Aggregate(index);
        }
        let index = self.add(shape.clone(), None);
        self.literal.insert(shape, index);
        Ty::Aggregate(index)
    }

    /// The structure of this name, which is opaque until it is defined.
    pub fn named(&mut self, name: Cow<'a, str>) -> u32 {
        if let Some(&index) = self.named.get(&name) {
            return index;
        }
        let index = self.add(Shape::Opaque, Some(name.clone()));
        self.named.insert(name, index);
        index
    }

    pub fn define(&mut self, index: u32, shape: Shape) -> Result<()> {
        let is_new = self.aggregates[index as usize].shape == Shape::Opaque;
        ensure!(is_new, "{} is defined twice", self.describe(Ty::Aggregate(index)));
        self.aggregates[index as usize].shape = shape;
        Ok(())
    }

    pub fn shape(&self, ty: Ty) -> Option<&Shape> {
        match ty {
            Ty::Aggregate(index) => Some(&self.aggregates[index as usize].shape),
            _ => None,
        }
    }

    /// How many fields or elements an aggregate has.
    pub fn field_count(&self, ty: Ty) -> Option<u64> {
        match self.shape(ty)? {
            Shape::Array { length, .. } => Some(*length),
            Shape::Struct { fields, .. } => Some(fields.len() as u64),
            Shape::Opaque => None,
        }
    }

    #[inline]
    pub fn plain(&self, ty: Ty) -> Result<Type> {
        match ty {
            Ty::Plain(plain) if plain != Type::VOID => Ok(plain),
            _ => bail!("expected a scalar or vector type, found {}", self.describe(ty)),
        }
    }

    #[inline]
    pub fn layout(&mut self, ty: Ty) -> Result<Layout> {
        match ty {
            Ty::Plain(plain) if plain != Type::VOID => Ok(plain_layout(plain)),
            _ => self.nested_layout(ty, 0),
        }
    }

    fn nested_layout(&mut self, ty: Ty, depth: u32) -> Result<Layout> {
        let index = match ty {
            Ty::Plain(plain) if plain != Type::VOID => return Ok(plain_layout(plain)),
            Ty::Aggregate(index) => index as usize,
            _ => bail!("{} has no size", self.describe(ty)),
        };
        if let Some(layout) = self.aggregates[index].layout {
            return Ok(layout);
        }
        ensure!(depth < MAX_NESTING, "a type contains itself, or nests over {MAX_NESTING} deep");
        let mut layout = match self.aggregates[index].shape.clone() {
            Shape::Opaque => bail!("{} is opaque or not yet defined", self.describe(ty)),
            Shape::Array { element, length } => {
                let element = self.nested_layout(element, depth + 1)?;
                let size = element.size.saturating_mul(length);
                Layout { size, members: element.members.saturating_mul(length), ..element }
            }
            Shape::Struct { fields, packed } => {
                self.struct_layout(index, &fields, packed, depth)?
            }
        };
        layout.height += 1;
        ensure!(layout.height <= MAX_NESTING, "a type nests over {MAX_NESTING} deep");
        ensure!(layout.size < 1 << 48, "{} is too large", self.describe(ty));
        self.aggregates[index].layout = Some(layout);
        Ok(layout)
    }

    fn struct_layout(
        &mut self,
        index: usize,
        fields: &[Ty],
        packed: bool,
        depth: u32,
    ) -> Result<Layout> {
        let mut whole = Layout { size: 0, align: 1, members: 0, height: 0 };
        let mut starts = Vec::with_capacity(fields.len());
        for &field in fields {
            let field = self.nested_layout(field, depth + 1)?;
            let align = if packed { 1 } else { field.align };
            let offset = whole.size.next_multiple_of(align.into());
            starts.push((offset, whole.members));
            whole = Layout {
                size: (offset + field.size).min(1 << 48),
                align: whole.align.max(align),
                members: whole.members.saturating_add(field.members),
                height: whole.height.max(field.height),
            };
        }
        self.aggregates[index].starts = starts;
        Ok(Layout { size: whole.size.next_multiple_of(whole.align.into()), ..whole })
    }

    pub fn field(&mut self, ty: Ty, index: u64) -> Result<Field> {
        self.layout(ty)?;
        let (Ty::Aggregate(aggregate), true) = (ty, Some(index) < self.field_count(ty)) else {
            bail!("{} has no field {index}", self.describe(ty));
        };
        let aggregate = &self.aggregates[aggregate as usize];
        let (ty, (offset, first_member)) = match aggregate.shape {
            Shape::Struct { ref fields, .. } => {
                (fields[index as usize], aggregate.starts[index as usize])
            }
            Shape::Array { element, .. } => {
                let layout = self.layout(element)?;
                (element, (layout.size * index, layout.members.saturating_mul(index)))
            }
            Shape::Opaque => unreachable!("an opaque type has no layout"),
        };
        Ok(Field { ty, offset, first_member: first_member as usize })
    }

    pub fn member_count(&mut self, ty: Ty) -> Result<usize> {
        if ty == Ty::VOID || ty == Ty::Abstract {
            return Ok(0);
        }
        let members = self.layout(ty)?.members;
        ensure!(members <= MAX_MEMBERS, "a value may have at most {MAX_MEMBERS} members");
        Ok(members as usize)
    }

    pub fn members(&mut self, ty: Ty) -> Result<Members> {
        let mut members = Members::new();
        self.flatten(ty, 0, &mut members)?;
        Ok(members)
    }

    fn flatten(&mut self, ty: Ty, offset: u64, members: &mut Members) -> Result<()> {
        if self.member_count(ty)? == 0 {
            return Ok(());
        }
        if let Ty::Plain(plain) = ty {
            members.push((plain, offset));
        }
        for index in 0..self.field_count(ty).unwrap_or(0) {
            let field = self.field(ty, index)?;
            self.flatten(field.ty, offset + field.offset, members)?;
        }
        Ok(())
    }

    /// The type as a message spells it, with the aggregates inside it abridged.
    pub fn describe(&self, ty: Ty) -> String {
        let brief = |ty| match ty {
            Ty::Plain(plain) => plain.to_string(),
            Ty::Abstract => "a token, label or metadata".to_owned(),
            Ty::Aggregate(index) => match &self.aggregates[index as usize].name {
                Some(name) => format!("%{name}"),
                None => "...".to_owned(),
            },
        };
        match (ty, self.shape(ty)) {
            (Ty::Aggregate(index), _) if self.aggregates[index as usize].name.is_some() => {
                brief(ty)
            }
            (_, Some(&Shape::Array { element, length })) => {
                format!("[{length} x {}]", brief(element))
            }
            (_, Some(Shape::Struct { fields, .. })) => {
                format!(
                    "{{ {} }}",
                    fields.iter().map(|&ty| brief(ty)).collect::<Vec<_>>().join(", ")
                )
            }
            _ => brief(ty),
        }
    }
}

/// All AMDGPU data layouts agree on this: natural alignment, but at most 8 for an integer.
#[inline]
fn plain_layout(ty: Type) -> Layout {
    let natural = ty.bytes().next_power_of_two();
    let align = if ty.is_int() && !ty.is_vector() { natural.min(8) } else { natural };
    Layout { size: ((ty.bytes() + align - 1) & !(align - 1)).into(), align, members: 1, height: 0 }
}
