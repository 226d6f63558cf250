//! A module, and what it says about its functions and globals besides their code.

use cranelift_entity::{EntityRef, PrimaryMap, entity_impl};

use crate::{AddressSpace, Function, Type};

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Default)]
pub struct FuncId(u32);
entity_impl!(FuncId, "f");

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Default)]
pub struct GlobalId(u32);
entity_impl!(GlobalId, "g");

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Symbol {
    Function(FuncId),
    Global(GlobalId),
}

impl Symbol {
    pub fn pack(self) -> u64 {
        match self {
            Self::Function(id) => (id.index() as u64) << 1,
            Self::Global(id) => (id.index() as u64) << 1 | 1,
        }
    }

    pub fn unpack(bits: u64) -> Self {
        let index = (bits >> 1) as usize;
        if bits & 1 == 0 {
            Self::Function(FuncId::new(index))
        } else {
            Self::Global(GlobalId::new(index))
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Module {
    /// Intrinsics are operations, and are not listed here.
    pub functions: PrimaryMap<FuncId, Function>,
    pub globals: PrimaryMap<GlobalId, Global>,
    /// The members of `llvm.used` and `llvm.compiler.used`.
    pub used: Vec<Symbol>,
    /// The processor that the triple or the `target-cpu` attributes name.
    pub processor: Option<String>,
    /// 4, 5 or 6, from the `amdhsa_code_object_version` flag.
    pub code_object_version: Option<u8>,
    /// From `!opencl.ocl.version`.
    pub opencl_version: Option<[u32; 2]>,
    /// From `!llvm.printf.fmts`: what the runtime prints the `printf` buffer with.
    pub printf_formats: Vec<String>,
    /// The files that [`SourceLocation::file`] numbers, as directory and name.
    pub source_files: Vec<(String, String)>,
    /// Debug locations, by [`crate::Node::line`], in ascending order.
    pub locations: Vec<(u32, SourceLocation)>,
}

impl Module {
    /// Where in the program's source a line of the input came from.
    pub fn location(&self, line: u32) -> Option<SourceLocation> {
        let index = self.locations.binary_search_by_key(&line, |entry| entry.0).ok()?;
        Some(self.locations[index].1)
    }

    pub fn name(&self, symbol: Symbol) -> &str {
        match symbol {
            Symbol::Function(id) => &self.functions[id].name,
            Symbol::Global(id) => &self.globals[id].name,
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Linkage {
    #[default]
    External,
    /// `weak`, `weak_odr` and `common`: another definition may win, and it is kept if unused.
    Weak,
    /// `linkonce`, `linkonce_odr` and `available_externally`: like `Weak`, but dropped if unused.
    LinkOnce,
    /// `internal` and `private`.
    Internal,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Visibility {
    #[default]
    Default,
    Protected,
    Hidden,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum CallingConvention {
    #[default]
    Function,
    Kernel,
    PixelShader,
    VertexShader,
}

#[derive(Clone, Debug)]
pub struct Global {
    pub name: String,
    pub linkage: Linkage,
    pub visibility: Visibility,
    pub space: AddressSpace,
    pub constant: bool,
    /// In bytes. An external LDS global of size 0 is the dynamic LDS.
    pub size: u64,
    pub align: u32,
    /// The first bytes; the rest are zero. `None` in a declaration.
    pub initializer: Option<Vec<u8>>,
    /// The addresses within the initialiser.
    pub pointers: Vec<Pointer>,
    pub line: u32,
}

/// An address stored in a global's initialiser.
#[derive(Clone, Copy, Debug)]
pub struct Pointer {
    pub offset: u64,
    pub bytes: u8,
    pub symbol: Symbol,
    pub addend: i64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Extension {
    #[default]
    None,
    Zero,
    Sign,
}

/// A parameter. An aggregate is one of these for each member; in a kernel it is one `by_ref`.
#[derive(Clone, Debug)]
pub struct Param {
    pub ty: Type,
    /// Only kernels keep the names of their parameters.
    pub name: Option<String>,
    pub no_alias: bool,
    pub read_only: bool,
    pub write_only: bool,
    pub in_register: bool,
    /// It was declared as a flat pointer, and has been found to be a global one.
    pub declared_flat: bool,
    pub extension: Extension,
    /// The stated alignment of what it points to, else 0; always set with `by_value` or `by_ref`.
    pub align: u32,
    /// `byval`: the callee gets a private copy of that many bytes.
    pub by_value: Option<u32>,
    /// `byref`: in a kernel, it points to that many bytes of the argument segment.
    pub by_ref: Option<u32>,
    pub opencl: Option<Box<KernelArgInfo>>,
}

impl Param {
    pub fn new(ty: Type) -> Self {
        Self {
            ty,
            name: None,
            no_alias: false,
            read_only: false,
            write_only: false,
            in_register: false,
            declared_flat: false,
            extension: Extension::None,
            align: 0,
            by_value: None,
            by_ref: None,
            opencl: None,
        }
    }
}

/// What the `!kernel_arg_*` metadata say of one parameter.
#[derive(Clone, Debug, Default)]
pub struct KernelArgInfo {
    pub name: Option<String>,
    pub type_name: Option<String>,
    pub access_qualifier: Option<String>,
    pub type_qualifiers: Option<String>,
}

bitflags::bitflags! {
    /// Inputs that the runtime prepares in the hidden kernel arguments.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct HiddenInputs: u8 {
        const IMPLICIT_ARGS = 1 << 0;
        const HOSTCALL = 1 << 1;
        const MULTIGRID_SYNC = 1 << 2;
        const HEAP = 1 << 3;
        const DEFAULT_QUEUE = 1 << 4;
        const COMPLETION_ACTION = 1 << 5;
        const QUEUE = 1 << 6;
    }
}

#[derive(Clone, Debug, Default)]
pub struct Attributes {
    pub always_inline: bool,
    /// `noinline` without `optnone`, which clang adds to every function at -O0.
    pub no_inline: bool,
    /// `amdgpu-flat-work-group-size`: least and most.
    pub flat_group_size: Option<[u32; 2]>,
    /// `!reqd_work_group_size`.
    pub required_group_size: Option<[u32; 3]>,
    /// `!work_group_size_hint`.
    pub group_size_hint: Option<[u32; 3]>,
    /// `!vec_type_hint`, as OpenCL spells the type.
    pub vector_hint: Option<String>,
    /// `amdgpu-max-num-workgroups` along each axis; 0 where there is no limit.
    pub max_groups: [u32; 3],
    /// `amdgpu-lds-size`: the bytes from address 0 that the kernel lays out by itself.
    pub reserved_lds: u32,
    /// `amdgpu-implicitarg-num-bytes`.
    pub hidden_size: Option<u32>,
    /// `amdgpu-waves-per-eu`: least and most, 0 where not stated.
    pub waves_per_eu: [u32; 2],
    /// `amdgpu-num-vgpr`, else 0.
    pub max_vgprs: u32,
    /// `amdgpu-num-sgpr`, else 0.
    pub max_sgprs: u32,
    pub uniform_group_size: bool,
    pub flush_f32_denormals: bool,
    pub flush_f16_f64_denormals: bool,
    /// The denormal mode is `dynamic`: that of whichever kernel calls the function.
    pub inherits_denormal_mode: bool,
    /// `amdgpu-ieee` is false.
    pub no_ieee_mode: bool,
    /// `amdgpu-dx10-clamp` is false.
    pub no_dx10_clamp: bool,
    /// `init` for `device-init` and `fini` for `device-fini`: the runtime runs the kernel itself.
    pub startup_kind: Option<&'static str>,
    /// `amdgpu-unsafe-fp-atomics`.
    pub unsafe_float_atomics: bool,
    /// From the `amdgpu-no-*` attributes. Those about ids are not read, as Triton's are wrong.
    pub unused_inputs: HiddenInputs,
    /// The wave size that `target-features` asks for.
    pub wave_size: Option<u8>,
    /// The extension that a narrow result gets.
    pub return_extension: Extension,
}

impl Attributes {
    /// The most threads that a workgroup can have.
    pub fn max_group_size(&self) -> u32 {
        match (self.required_group_size, self.flat_group_size) {
            (Some([x, y, z]), _) => x.saturating_mul(y).saturating_mul(z).clamp(1, 1024),
            (None, Some([_, most])) => most.clamp(1, 1024),
            (None, None) => 1024,
        }
    }

    /// One more than the largest work-item id along an axis.
    pub fn workitem_limit(&self, axis: usize) -> u32 {
        self.required_group_size.map_or(self.max_group_size(), |size| size[axis].clamp(1, 1024))
    }
}

#[derive(Clone, Debug)]
pub struct InlineAsm {
    pub text: String,
    pub constraints: String,
    /// The types of the outputs.
    pub results: Vec<Type>,
    pub side_effects: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SourceLocation {
    pub file: u32,
    pub line: u32,
    pub column: u32,
}
