//! The metadata note, which tells the runtime about each kernel and its arguments.
//!
//! Each field is named as its key is, less the leading dot. A field that is `None` is left out.

mod kinds;
mod node;

pub use kinds::{Access, AddressSpace, HiddenSlot, ValueKind, hidden_size, hidden_slots};
use node::Encoder;
pub use node::Node;
use wavesmith_isa::Target;

use crate::{Error, Result, Version};

/// A type that a metadata field can have.
trait Field: Sized {
    fn write(&self, out: &mut Encoder);
    fn read(node: &Node) -> Result<Self>;

    fn is_present(&self) -> bool {
        true
    }

    /// The value of a field that is left out, if it may be.
    fn absent() -> Option<Self> {
        None
    }
}

fn expected<T>(value: Option<T>, what: &str) -> Result<T> {
    value.ok_or_else(|| Error::Metadata(format!("expected {what}")))
}

macro_rules! field {
    ($type:ty, $what:literal, |$value:ident, $out:ident| $write:expr, |$node:ident| $read:expr) => {
        impl Field for $type {
            fn write(&self, $out: &mut Encoder) {
                let $value = self;
                $write
            }

            fn read($node: &Node) -> Result<Self> {
                expected($read, $what)
            }
        }
    };
}

field!(u32, "a 32-bit number", |value, out| out.uint((*value).into()), |node| node.as_u32());
field!(bool, "true or false", |value, out| out.bool(*value), |node| node.as_bool());
field!(String, "a string", |value, out| out.string(value), |node| node.as_str().map(Into::into));
field!(ValueKind, "a kind of argument", |value, out| out.string(value.name()), |node| node
    .as_str()
    .and_then(Self::from_name));
field!(AddressSpace, "an address space", |value, out| out.string(value.name()), |node| node
    .as_str()
    .and_then(Self::from_name));
field!(Access, "an access qualifier", |value, out| out.string(value.name()), |node| node
    .as_str()
    .and_then(Self::from_name));

impl<T: Field> Field for Option<T> {
    fn write(&self, out: &mut Encoder) {
        self.iter().for_each(|value| value.write(out));
    }

    fn read(node: &Node) -> Result<Self> {
        T::read(node).map(Some)
    }

    fn is_present(&self) -> bool {
        self.is_some()
    }

    fn absent() -> Option<Self> {
        Some(None)
    }
}

fn write_all<T: Field>(items: &[T], out: &mut Encoder) {
    out.array(items.len());
    items.iter().for_each(|item| item.write(out));
}

impl<T: Field> Field for Vec<T> {
    fn write(&self, out: &mut Encoder) {
        write_all(self, out);
    }

    fn read(node: &Node) -> Result<Self> {
        expected(node.as_array(), "a list")?.iter().map(T::read).collect()
    }

    fn absent() -> Option<Self> {
        Some(Vec::new())
    }
}

impl<const N: usize> Field for [u32; N] {
    fn write(&self, out: &mut Encoder) {
        write_all(self, out);
    }

    fn read(node: &Node) -> Result<Self> {
        expected(Vec::read(node)?.try_into().ok(), &format!("{N} numbers"))
    }
}

fn read_field<T: Field>(map: &Node, key: &str) -> Result<T> {
    match map.get(key).map(T::read) {
        Some(Err(Error::Metadata(cause))) => Err(Error::Metadata(format!("`{key}`: {cause}"))),
        Some(result) => result,
        None => T::absent().ok_or_else(|| Error::Metadata(format!("`{key}` is missing"))),
    }
}

/// Declares a struct that is a metadata map. Fields come in sorted order, as LLVM writes them.
macro_rules! record {
    ($(#[$doc:meta])* $name:ident { $($(#[$field_doc:meta])* $field:ident: $type:ty,)* }) => {
        $(#[$doc])*
        #[derive(Debug, Clone, PartialEq, Eq)]
        pub struct $name { $($(#[$field_doc])* pub $field: $type),* }

        impl Field for $name {
            fn write(&self, out: &mut Encoder) {
                out.map(0 $(+ usize::from(self.$field.is_present()))*);
                $(if self.$field.is_present() {
                    out.string(concat!(".", stringify!($field)));
                    self.$field.write(out);
                })*
            }

            fn read(node: &Node) -> Result<Self> {
                Ok($name { $($field: read_field(node, concat!(".", stringify!($field)))?),* })
            }
        }
    };
}

record! {
    /// A kernel argument, explicit or hidden.
    Arg {
        /// As OpenCL declares it.
        access: Option<Access>,
        /// As the code really uses it.
        actual_access: Option<Access>,
        address_space: Option<AddressSpace>,
        is_const: Option<bool>,
        is_pipe: Option<bool>,
        is_restrict: Option<bool>,
        is_volatile: Option<bool>,
        name: Option<String>,
        offset: u32,
        /// Of a [`ValueKind::DynamicSharedPointer`].
        pointee_align: Option<u32>,
        size: u32,
        type_name: Option<String>,
        value_kind: ValueKind,
    }
}

impl Arg {
    pub fn new(value_kind: ValueKind, offset: u32, size: u32) -> Arg {
        Arg {
            access: None,
            actual_access: None,
            address_space: None,
            is_const: None,
            is_pipe: None,
            is_restrict: None,
            is_volatile: None,
            name: None,
            offset,
            pointee_align: None,
            size,
            type_name: None,
            value_kind,
        }
    }
}

record! {
    Kernel {
        /// Present on processors with accumulator registers.
        agpr_count: Option<u32>,
        args: Vec<Arg>,
        device_enqueue_symbol: Option<String>,
        group_segment_fixed_size: u32,
        kernarg_segment_align: u32,
        kernarg_segment_size: u32,
        /// `init` or `fini`, for kernels that the runtime runs at loading and unloading.
        kind: Option<String>,
        language: Option<String>,
        language_version: Option<[u32; 2]>,
        max_flat_workgroup_size: u32,
        max_num_workgroups_x: Option<u32>,
        max_num_workgroups_y: Option<u32>,
        max_num_workgroups_z: Option<u32>,
        name: String,
        private_segment_fixed_size: u32,
        reqd_workgroup_size: Option<[u32; 3]>,
        /// With [`KernelDescriptor::extra_sgprs`](crate::KernelDescriptor::extra_sgprs).
        sgpr_count: u32,
        sgpr_spill_count: Option<u32>,
        /// The descriptor's symbol, `NAME.kd`.
        symbol: String,
        /// 1 if every workgroup is whole.
        uniform_work_group_size: Option<u32>,
        /// Present from code object version 5.
        uses_dynamic_stack: Option<bool>,
        vec_type_hint: Option<String>,
        vgpr_count: u32,
        vgpr_spill_count: Option<u32>,
        wavefront_size: u32,
        /// 0 or 1; present from code object version 5 on processors with a WGP mode.
        workgroup_processor_mode: Option<u32>,
        workgroup_size_hint: Option<[u32; 3]>,
    }
}

impl Kernel {
    /// A kernel with no arguments that uses no resources.
    pub fn new(name: &str, target: Target) -> Kernel {
        Kernel {
            agpr_count: None,
            args: Vec::new(),
            device_enqueue_symbol: None,
            group_segment_fixed_size: 0,
            kernarg_segment_align: 4,
            kernarg_segment_size: 0,
            kind: None,
            language: None,
            language_version: None,
            max_flat_workgroup_size: 1024,
            max_num_workgroups_x: None,
            max_num_workgroups_y: None,
            max_num_workgroups_z: None,
            name: name.into(),
            private_segment_fixed_size: 0,
            reqd_workgroup_size: None,
            sgpr_count: 0,
            sgpr_spill_count: Some(0),
            symbol: [name, ".kd"].concat(),
            uniform_work_group_size: None,
            uses_dynamic_stack: None,
            vec_type_hint: None,
            vgpr_count: 0,
            vgpr_spill_count: Some(0),
            wavefront_size: target.wave_size.into(),
            workgroup_processor_mode: None,
            workgroup_size_hint: None,
        }
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Metadata {
    pub kernels: Vec<Kernel>,
    /// The format strings of `printf` calls.
    pub printf: Vec<String>,
}

impl Metadata {
    /// Ignores keys that it does not know.
    pub fn from_node(root: &Node) -> Result<Metadata> {
        let kernels = read_field(root, "amdhsa.kernels")?;
        Ok(Metadata { kernels, printf: read_field(root, "amdhsa.printf")? })
    }

    pub fn from_msgpack(bytes: &[u8]) -> Result<Metadata> {
        Metadata::from_node(&Node::from_msgpack(bytes)?)
    }

    /// The contents of the note. For a listing, [`Node::from_msgpack`] makes a tree of them.
    pub fn to_msgpack(&self, target: Target, version: Version) -> Vec<u8> {
        let mut out = Encoder::with_capacity(2048);
        out.map(3 + usize::from(!self.printf.is_empty()));
        out.string("amdhsa.kernels");
        self.kernels.write(&mut out);
        if !self.printf.is_empty() {
            out.string("amdhsa.printf");
            self.printf.write(&mut out);
        }
        out.string("amdhsa.target");
        out.string(&format!("amdgcn-amd-amdhsa--{target}"));
        out.string("amdhsa.version");
        [1, if version == Version::V4 { 1 } else { 2 }].write(&mut out);
        out.finish()
    }
}
