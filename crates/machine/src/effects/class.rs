//! What kind of instruction something is, as far as any pass here cares.

bitflags::bitflags! {
    /// Properties of one instruction with its operands. Hazard rules match on these.
    #[derive(Clone, Copy, PartialEq, Eq, Debug, Default)]
    pub(crate) struct Class: u128 {
        // The unit that executes it: exactly one is set.
        const VALU = 1 << 0;
        const SALU = 1 << 1;
        const SMEM = 1 << 2;
        const VMEM = 1 << 3;
        const DS = 1 << 4;
        const EXPORT = 1 << 5;
        /// An LDS parameter or direct load, from gfx11 on.
        const LDS_PARAM = 1 << 6;

        // Registers that it touches.
        const WRITES_VECTOR = 1 << 7;
        /// Writes any scalar register but SCC.
        const WRITES_SCALAR = 1 << 8;
        const WRITES_EXEC = 1 << 9;
        const WRITES_VCC = 1 << 10;
        const WRITES_M0 = 1 << 11;
        const READS_SCALAR = 1 << 12;
        /// Reads EXEC as data, not as the lane mask that every vector instruction reads.
        const NAMES_EXEC = 1 << 13;

        // Vector ALU.
        const TRANS = 1 << 14;
        const XDL = 1 << 15;
        const SGEMM = 1 << 16;
        const DGEMM = 1 << 17;
        const WMMA = 1 << 18;
        /// A WMMA that runs beside other VALU instructions (gfx12.5).
        const XDL_WMMA = 1 << 19;
        const DOT = 1 << 20;
        const DPP = 1 << 21;
        const ACC_READ = 1 << 22;
        const ACC_WRITE = 1 << 23;
        /// `v_readlane` or `v_readfirstlane`.
        const READ_LANE = 1 << 24;
        const WRITE_LANE = 1 << 25;
        const PERMLANE = 1 << 26;
        const PERMLANE_SWAP = 1 << 27;
        const DIV_FMAS = 1 << 28;
        const FMA64 = 1 << 29;
        const PARTIAL_WRITE = 1 << 30;
        const INTERP = 1 << 31;
        const V_NOP = 1 << 32;
        const READS_LDS_DIRECT = 1 << 33;
        /// Reads VCCZ or EXECZ as data.
        const READS_ZERO_FLAG = 1 << 34;
        const SHIFT64 = 1 << 35;

        // Memory. An atomic is both a load and a store.
        const LOAD = 1 << 36;
        const STORE = 1 << 37;
        /// A generic flat access, which may reach LDS.
        const FLAT = 1 << 38;
        const BUFFER = 1 << 39;
        const IMAGE = 1 << 40;
        const SAMPLE = 1 << 41;
        const BVH = 1 << 42;
        const NSA = 1 << 43;
        /// An NSA image instruction of 16 bytes or more.
        const LONG_NSA = 1 << 44;
        /// Moves data between memory and LDS with no register between.
        const LDS_DMA = 1 << 45;
        const GDS = 1 << 46;
        /// Stores over 64 bits of data.
        const WIDE_STORE = 1 << 47;
        /// A buffer access with a register in `soffset`.
        const REGISTER_OFFSET = 1 << 48;
        const FLOAT_ATOMIC = 1 << 49;
        const SCRATCH = 1 << 50;
        /// Invalidates or writes back a cache.
        const CACHE_CONTROL = 1 << 51;
        /// Counted by a counter that the program itself waits on (gfx12.5 copies).
        const ASYNC = 1 << 52;

        // Program control.
        /// Any SOPP instruction, and the waits that have another encoding.
        const CONTROL = 1 << 53;
        /// Goes, or may go, to a block of this program.
        const BRANCH = 1 << 54;
        const CALL = 1 << 55;
        const RETURN = 1 << 56;
        /// Jumps to code outside this program, other than by returning.
        const JUMP_OUT = 1 << 57;
        /// The next instruction in layout does not follow it.
        const NO_FALL_THROUGH = 1 << 58;
        const GET_PC = 1 << 59;
        const VCCZ_BRANCH = 1 << 60;
        const SETREG = 1 << 61;
        const GETREG = 1 << 62;
        const MESSAGE = 1 << 63;
        const BARRIER = 1 << 64;
        /// Indexes registers or LDS through M0.
        const M0_INDEXED = 1 << 65;
        const S_NOP = 1 << 66;
        /// `s_clause` or `s_delay_alu`.
        const HINT = 1 << 67;
        /// One of the seldom used instructions that a rule tells apart by opcode.
        const RARE = 1 << 68;
        /// Has an effect that its registers and memory accesses do not describe.
        const OPAQUE = 1 << 69;
        const READS_SCRATCH_BASE = 1 << 70;
        const DS_NOP = 1 << 71;

        // Waits.
        /// Waits on any memory counter.
        const WAIT = 1 << 72;
        /// One `s_waitcnt` with every field at zero.
        const WAIT_ALL = 1 << 73;
        const WAIT_LGKM_ZERO = 1 << 74;
        const WAIT_STORE_ZERO = 1 << 76;
        /// `s_waitcnt_depctr` or `s_wait_alu`. Each of the next flags is a field at zero.
        const DEP = 1 << 77;
        const DEP_VA_VDST = 1 << 78;
        const DEP_VM_VSRC = 1 << 79;
        const DEP_SA_SDST = 1 << 80;
        const DEP_VA_SDST = 1 << 81;
        const DEP_VA_VCC = 1 << 82;

        // Set by the hazard tracker, as they depend on what earlier instructions have marked.
        const READS_MARKED_SGPR = 1 << 83;
        const READS_MARKED_VCC = 1 << 84;
        const WRITES_MARKED = 1 << 85;

        /// From here on, registers may be reached by an index that is not in the instruction.
        const INDEXES_REGISTERS = 1 << 86;
        /// Stands for no code.
        const PSEUDO = 1 << 87;

        const MFMA = Self::XDL.bits() | Self::SGEMM.bits() | Self::DGEMM.bits();
        const MATRIX = Self::MFMA.bits() | Self::WMMA.bits();
        const MEMORY = Self::SMEM.bits() | Self::VMEM.bits() | Self::DS.bits();
        /// Everything that runs under EXEC.
        const VECTOR = Self::VALU.bits() | Self::VMEM.bits() | Self::DS.bits()
            | Self::EXPORT.bits() | Self::LDS_PARAM.bits();
        const UNITS = Self::VECTOR.bits() | Self::SALU.bits() | Self::SMEM.bits();
        const LEAVES = Self::CALL.bits() | Self::RETURN.bits() | Self::JUMP_OUT.bits();
        const CHANGES_PC = Self::BRANCH.bits() | Self::LEAVES.bits();
        const MARKED = Self::READS_MARKED_SGPR.bits() | Self::READS_MARKED_VCC.bits()
            | Self::WRITES_MARKED.bits();
    }
}

/// The union of the named flags, for use in constants.
macro_rules! class {
    ($($flag:ident)|+) => {
        $crate::effects::Class::from_bits_retain(0 $(| $crate::effects::Class::$flag.bits())+)
    };
}
pub(crate) use class;
