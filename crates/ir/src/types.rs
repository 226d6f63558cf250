//! Types: scalars and vectors of them, packed into one word.

use std::fmt;

/// An AMDGPU address space, by LLVM's number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct AddressSpace(pub u8);

impl AddressSpace {
    pub const FLAT: Self = Self(0);
    pub const GLOBAL: Self = Self(1);
    pub const REGION: Self = Self(2);
    pub const LOCAL: Self = Self(3);
    pub const CONSTANT: Self = Self(4);
    pub const PRIVATE: Self = Self(5);
    pub const CONSTANT_32: Self = Self(6);
    pub const BUFFER_FAT: Self = Self(7);
    pub const BUFFER_RESOURCE: Self = Self(8);

    /// The width of a pointer on GCN and its successors.
    pub const fn gcn_pointer_bits(self) -> u32 {
        match self.0 {
            2 | 3 | 5 | 6 => 32,
            7 => 160,
            8 => 128,
            _ => 64,
        }
    }
}

/// A scalar type, or the element type of a vector.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Scalar {
    Void,
    /// Several results, which [`crate::Op::Result`] picks from.
    Tuple,
    Int(u32),
    F16,
    Bf16,
    F32,
    F64,
    Ptr(AddressSpace),
}

/// Bits 0-7: element width. 8-10: kind. 11-15: address space. 16-31: lanes, 0 for a scalar.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Type(u32);

const VOID: u32 = 0;
const TUPLE: u32 = 1;
const INT: u32 = 2;
const POINTER: u32 = 3;
const FLOAT: u32 = 4;
const BRAIN_FLOAT: u32 = 5;

impl Type {
    pub const VOID: Self = Self::of(VOID, 0);
    pub const TUPLE: Self = Self::of(TUPLE, 0);
    pub const I1: Self = Self::int(1);
    pub const I8: Self = Self::int(8);
    pub const I16: Self = Self::int(16);
    pub const I32: Self = Self::int(32);
    pub const I64: Self = Self::int(64);
    pub const I128: Self = Self::int(128);
    pub const F16: Self = Self::of(FLOAT, 16);
    pub const BF16: Self = Self::of(BRAIN_FLOAT, 16);
    pub const F32: Self = Self::of(FLOAT, 32);
    pub const F64: Self = Self::of(FLOAT, 64);

    pub const MAX_INT_BITS: u32 = 128;
    pub const MAX_LANES: u32 = u16::MAX as u32;
    pub const MAX_ADDRESS_SPACE: u8 = 31;

    const fn of(kind: u32, bits: u32) -> Self {
        Self(kind << 8 | bits)
    }

    pub const fn int(bits: u32) -> Self {
        debug_assert!(bits >= 1 && bits <= Self::MAX_INT_BITS);
        Self::of(INT, bits)
    }

    /// A pointer of the width that GCN gives its address space.
    pub const fn ptr(space: AddressSpace) -> Self {
        Self::sized_ptr(space, space.gcn_pointer_bits())
    }

    /// A pointer of a stated width: on R600 every pointer has 32 bits.
    pub const fn sized_ptr(space: AddressSpace, bits: u32) -> Self {
        debug_assert!(space.0 <= Self::MAX_ADDRESS_SPACE);
        Self(Self::of(POINTER, bits).0 | (space.0 as u32) << 11)
    }

    /// A vector of this type's elements. One lane gives the scalar: the IR has no `<1 x T>`.
    pub const fn with_lanes(self, lanes: u32) -> Self {
        debug_assert!(lanes >= 1 && lanes <= Self::MAX_LANES);
        Self(self.element().0 | if lanes > 1 { lanes << 16 } else { 0 })
    }

    /// As many lanes as this type has, of another element.
    pub const fn with_element(self, element: Self) -> Self {
        Self(self.0 & !0xffff | element.0 & 0xffff)
    }

    /// Integers of the same shape.
    pub const fn as_int(self) -> Self {
        self.with_element(Self::int(self.element_bits()))
    }

    pub const fn element(self) -> Self {
        Self(self.0 & 0xffff)
    }

    pub const fn lanes(self) -> u32 {
        if self.is_vector() { self.0 >> 16 } else { 1 }
    }

    pub const fn is_vector(self) -> bool {
        self.0 >> 16 != 0
    }

    pub const fn element_bits(self) -> u32 {
        self.0 & 0xff
    }

    pub const fn bits(self) -> u32 {
        self.element_bits() * self.lanes()
    }

    /// The bytes that a load or store touches.
    pub const fn bytes(self) -> u32 {
        self.bits().div_ceil(8)
    }

    pub const fn dwords(self) -> u32 {
        self.bits().div_ceil(32)
    }

    const fn kind(self) -> u32 {
        self.0 >> 8 & 7
    }

    /// Whether the elements are integers.
    pub const fn is_int(self) -> bool {
        self.kind() == INT
    }

    /// Whether the elements are floats.
    pub const fn is_float(self) -> bool {
        self.kind() >= FLOAT
    }

    /// Whether the elements are pointers.
    pub const fn is_ptr(self) -> bool {
        self.kind() == POINTER
    }

    pub const fn address_space(self) -> Option<AddressSpace> {
        if self.is_ptr() { Some(AddressSpace((self.0 >> 11 & 31) as u8)) } else { None }
    }

    pub const fn scalar(self) -> Scalar {
        match (self.kind(), self.element_bits()) {
            (VOID, _) => Scalar::Void,
            (TUPLE, _) => Scalar::Tuple,
            (INT, bits) => Scalar::Int(bits),
            (POINTER, _) => Scalar::Ptr(AddressSpace((self.0 >> 11 & 31) as u8)),
            (BRAIN_FLOAT, _) => Scalar::Bf16,
            (_, 16) => Scalar::F16,
            (_, 32) => Scalar::F32,
            _ => Scalar::F64,
        }
    }

    /// Ones in the bits of an element, up to 64.
    pub const fn element_mask(self) -> u64 {
        if self.element_bits() >= 64 { u64::MAX } else { (1 << self.element_bits()) - 1 }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_vector() {
            return write!(f, "<{} x {}>", self.lanes(), self.element());
        }
        match self.scalar() {
            Scalar::Void => f.write_str("void"),
            Scalar::Tuple => f.write_str("tuple"),
            Scalar::Int(bits) => write!(f, "i{bits}"),
            Scalar::F16 => f.write_str("half"),
            Scalar::Bf16 => f.write_str("bfloat"),
            Scalar::F32 => f.write_str("float"),
            Scalar::F64 => f.write_str("double"),
            Scalar::Ptr(AddressSpace::FLAT) => f.write_str("ptr"),
            Scalar::Ptr(space) => write!(f, "ptr addrspace({})", space.0),
        }
    }
}

impl fmt::Debug for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
