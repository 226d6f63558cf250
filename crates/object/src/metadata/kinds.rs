//! The enumerated values of kernel arguments, and the layout of the hidden ones.

use crate::Version;

macro_rules! named {
    ($(#[$doc:meta])* $type:ident { $($variant:ident = $name:literal,)* }) => {
        $(#[$doc])*
        #[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
        pub enum $type { $($variant),* }

        impl $type {
            /// The spelling in metadata.
            pub fn name(self) -> &'static str {
                match self { $(Self::$variant => $name),* }
            }

            pub fn from_name(name: &str) -> Option<Self> {
                match name { $($name => Some(Self::$variant),)* _ => None }
            }
        }
    };
}

named! {
    /// What a kernel argument is. The runtime fills in the hidden ones.
    ValueKind {
        ByValue = "by_value",
        GlobalBuffer = "global_buffer",
        DynamicSharedPointer = "dynamic_shared_pointer",
        Sampler = "sampler",
        Image = "image",
        Pipe = "pipe",
        Queue = "queue",
        HiddenNone = "hidden_none",
        HiddenBlockCountX = "hidden_block_count_x",
        HiddenBlockCountY = "hidden_block_count_y",
        HiddenBlockCountZ = "hidden_block_count_z",
        HiddenGroupSizeX = "hidden_group_size_x",
        HiddenGroupSizeY = "hidden_group_size_y",
        HiddenGroupSizeZ = "hidden_group_size_z",
        HiddenRemainderX = "hidden_remainder_x",
        HiddenRemainderY = "hidden_remainder_y",
        HiddenRemainderZ = "hidden_remainder_z",
        HiddenGlobalOffsetX = "hidden_global_offset_x",
        HiddenGlobalOffsetY = "hidden_global_offset_y",
        HiddenGlobalOffsetZ = "hidden_global_offset_z",
        HiddenGridDims = "hidden_grid_dims",
        HiddenPrintfBuffer = "hidden_printf_buffer",
        HiddenHostcallBuffer = "hidden_hostcall_buffer",
        HiddenMultigridSyncArg = "hidden_multigrid_sync_arg",
        HiddenHeapV1 = "hidden_heap_v1",
        HiddenDefaultQueue = "hidden_default_queue",
        HiddenCompletionAction = "hidden_completion_action",
        HiddenDynamicLdsSize = "hidden_dynamic_lds_size",
        HiddenPrivateBase = "hidden_private_base",
        HiddenSharedBase = "hidden_shared_base",
        HiddenQueuePtr = "hidden_queue_ptr",
    }
}

named! {
    AddressSpace {
        Private = "private",
        Global = "global",
        Constant = "constant",
        Local = "local",
        Generic = "generic",
        Region = "region",
    }
}

named! {
    Access {
        ReadOnly = "read_only",
        WriteOnly = "write_only",
        ReadWrite = "read_write",
    }
}

impl ValueKind {
    pub fn is_hidden(self) -> bool {
        self as u8 >= ValueKind::HiddenNone as u8
    }
}

/// Where the runtime puts a hidden argument, from the start of the hidden block. That block
/// follows the explicit arguments at the next multiple of 8 bytes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct HiddenSlot {
    pub kind: ValueKind,
    pub offset: u32,
    pub size: u32,
}

/// Every hidden argument of a code object version, by offset. In version 4, the `printf` and
/// host call buffers share one slot.
pub fn hidden_slots(version: Version) -> &'static [HiddenSlot] {
    use ValueKind::*;
    const fn slot(offset: u32, size: u32, kind: ValueKind) -> HiddenSlot {
        HiddenSlot { kind, offset, size }
    }
    const V4: &[HiddenSlot] = &[
        slot(0, 8, HiddenGlobalOffsetX),
        slot(8, 8, HiddenGlobalOffsetY),
        slot(16, 8, HiddenGlobalOffsetZ),
        slot(24, 8, HiddenPrintfBuffer),
        slot(24, 8, HiddenHostcallBuffer),
        slot(32, 8, HiddenDefaultQueue),
        slot(40, 8, HiddenCompletionAction),
        slot(48, 8, HiddenMultigridSyncArg),
    ];
    const V5: &[HiddenSlot] = &[
        slot(0, 4, HiddenBlockCountX),
        slot(4, 4, HiddenBlockCountY),
        slot(8, 4, HiddenBlockCountZ),
        slot(12, 2, HiddenGroupSizeX),
        slot(14, 2, HiddenGroupSizeY),
        slot(16, 2, HiddenGroupSizeZ),
        slot(18, 2, HiddenRemainderX),
        slot(20, 2, HiddenRemainderY),
        slot(22, 2, HiddenRemainderZ),
        slot(40, 8, HiddenGlobalOffsetX),
        slot(48, 8, HiddenGlobalOffsetY),
        slot(56, 8, HiddenGlobalOffsetZ),
        slot(64, 2, HiddenGridDims),
        slot(72, 8, HiddenPrintfBuffer),
        slot(80, 8, HiddenHostcallBuffer),
        slot(88, 8, HiddenMultigridSyncArg),
        slot(96, 8, HiddenHeapV1),
        slot(104, 8, HiddenDefaultQueue),
        slot(112, 8, HiddenCompletionAction),
        slot(120, 4, HiddenDynamicLdsSize),
        slot(192, 4, HiddenPrivateBase),
        slot(196, 4, HiddenSharedBase),
        slot(200, 8, HiddenQueuePtr),
    ];
    if version == Version::V4 { V4 } else { V5 }
}

/// The size in bytes of the whole block of hidden arguments.
pub fn hidden_size(version: Version) -> u32 {
    if version == Version::V4 { 56 } else { 256 }
}
