//! How a memory operation behaves, packed into its immediate.

/// Declares a field-less enum that can be recovered from its discriminant.
macro_rules! numbered {
    ($(#[$meta:meta])* $name:ident { $($(#[$doc:meta])* $variant:ident,)* }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub enum $name { $($(#[$doc])* $variant,)* }

        impl $name {
            /// Every variant, indexed by its discriminant.
            pub const ALL: &[Self] = &[$(Self::$variant,)*];
        }
    };
}
pub(crate) use numbered;

numbered! {
    /// LLVM's `unordered` is read as `Monotonic`.
    Ordering {
        NotAtomic,
        Monotonic,
        Acquire,
        Release,
        AcquireRelease,
        Sequential,
    }
}

impl Ordering {
    pub const fn acquires(self) -> bool {
        matches!(self, Self::Acquire | Self::AcquireRelease | Self::Sequential)
    }

    pub const fn releases(self) -> bool {
        matches!(self, Self::Release | Self::AcquireRelease | Self::Sequential)
    }
}

numbered! {
    /// The threads that an atomic operation synchronises with, narrowest first.
    Scope {
        Thread,
        Wave,
        Workgroup,
        Agent,
        System,
    }
}

numbered! {
    AtomicOp {
        Exchange,
        Add,
        Sub,
        And,
        Nand,
        Or,
        Xor,
        SMax,
        SMin,
        UMax,
        UMin,
        FAdd,
        FSub,
        FMax,
        FMin,
        FMaximum,
        FMinimum,
        IncrementWrap,
        DecrementWrap,
        SubConditional,
        SubSaturating,
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Access {
    pub align_log2: u8,
    /// For a compare-and-swap, the union of its two orderings.
    pub ordering: Ordering,
    pub scope: Scope,
    /// Only meaningful for [`crate::Op::Atomic`].
    pub atomic: AtomicOp,
    pub volatile: bool,
    pub nontemporal: bool,
    /// Nothing writes these bytes while the kernel runs.
    pub invariant: bool,
    /// Nothing can have written these bytes since the kernel began. Only analysis sets this.
    pub unclobbered: bool,
    /// The scope ends in `one-as`: only the accessed address space is ordered.
    pub one_address_space: bool,
    /// A fence that `!mmra` limits to LDS.
    pub local_only: bool,
    /// A fence that `!mmra` limits to global memory.
    pub global_only: bool,
    /// `!amdgpu.no.fine.grained.memory`.
    pub no_fine_grained: bool,
    /// `!amdgpu.no.remote.memory`.
    pub no_remote: bool,
    /// `!amdgpu.ignore.denormal.mode`.
    pub ignore_denormal_mode: bool,
    /// `!noalias.addrspace` rules out private memory.
    pub not_private: bool,
}

impl Access {
    /// An ordinary access; `align` is a power of two.
    pub const fn aligned(align: u32) -> Self {
        Self::unpack(align.trailing_zeros() as u64 | (Scope::System as u64) << 16)
    }

    pub const fn align(self) -> u32 {
        1 << self.align_log2
    }

    /// The same access, to an address `offset` bytes further.
    pub fn at_offset(self, offset: u64) -> Self {
        Self { align_log2: self.align_log2.min(offset.trailing_zeros() as u8), ..self }
    }

    /// Neither volatile nor atomic, so it may be merged, split or removed.
    pub const fn is_plain(self) -> bool {
        !self.volatile && matches!(self.ordering, Ordering::NotAtomic)
    }

    pub const fn pack(self) -> u64 {
        self.align_log2 as u64
            | (self.ordering as u64) << 8
            | (self.scope as u64) << 16
            | (self.atomic as u64) << 24
            | (self.volatile as u64) << 32
            | (self.nontemporal as u64) << 33
            | (self.invariant as u64) << 34
            | (self.unclobbered as u64) << 35
            | (self.one_address_space as u64) << 36
            | (self.local_only as u64) << 37
            | (self.global_only as u64) << 38
            | (self.no_fine_grained as u64) << 39
            | (self.no_remote as u64) << 40
            | (self.ignore_denormal_mode as u64) << 41
            | (self.not_private as u64) << 42
    }

    #[inline]
    pub const fn unpack(bits: u64) -> Self {
        Self {
            align_log2: bits as u8,
            ordering: Ordering::ALL[(bits >> 8) as u8 as usize],
            scope: Scope::ALL[(bits >> 16) as u8 as usize],
            atomic: AtomicOp::ALL[(bits >> 24) as u8 as usize],
            volatile: bits >> 32 & 1 != 0,
            nontemporal: bits >> 33 & 1 != 0,
            invariant: bits >> 34 & 1 != 0,
            unclobbered: bits >> 35 & 1 != 0,
            one_address_space: bits >> 36 & 1 != 0,
            local_only: bits >> 37 & 1 != 0,
            global_only: bits >> 38 & 1 != 0,
            no_fine_grained: bits >> 39 & 1 != 0,
            no_remote: bits >> 40 & 1 != 0,
            ignore_denormal_mode: bits >> 41 & 1 != 0,
            not_private: bits >> 42 & 1 != 0,
        }
    }
}
