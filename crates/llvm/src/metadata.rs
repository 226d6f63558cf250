//! What metadata means. Nodes are decoded only when something asks for them.

use std::borrow::Cow;

use smallvec::SmallVec;
use wavesmith_ir::{
    Access, AddressSpace, Function, KernelArgInfo, Module, Scalar, SourceLocation, Type,
};

use crate::Result;
use crate::attributes::NO_ENQUEUE;
use crate::link::Linker;

/// A node, numbered as its reader likes.
pub type NodeId = u32;

#[derive(Clone, Debug, PartialEq)]
pub enum Operand<'a> {
    Node(NodeId),
    String(Cow<'a, str>),
    Int(u64),
    Float(f32),
    /// A value that only stands for its type.
    Undefined(Type),
    Other,
}

pub type Operands<'a> = SmallVec<[Operand<'a>; 4]>;

pub trait Metadata<'a> {
    /// The operands of a tuple; none for any other node.
    fn operands(&self, node: NodeId) -> Result<Operands<'a>>;

    /// The operands of a named node such as `llvm.module.flags`; none if there is no such node.
    fn named(&self, name: &str) -> Result<Operands<'a>>;

    /// The directory and name of the file that a debug scope is in.
    fn file_of_scope(&self, scope: NodeId) -> Result<Option<(String, String)>>;

    /// The line that a function's debug scope starts on.
    fn line_of_function(&self, scope: NodeId) -> Result<u32>;
}

/// The kinds of attachment that are read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Attachment {
    Debug,
    FpMath,
    InvariantLoad,
    Nontemporal,
    Loop,
    FenceSpaces,
    NoFineGrained,
    NoRemote,
    IgnoreDenormalMode,
    ExcludedSpaces,
    RequiredGroupSize,
    GroupSizeHint,
    VectorHint,
    Associated,
    ArgName,
    ArgType,
    ArgAccess,
    ArgTypeQualifiers,
}

impl Attachment {
    pub fn named(name: &[u8]) -> Option<Self> {
        Some(match name {
            b"dbg" => Self::Debug,
            b"fpmath" => Self::FpMath,
            b"invariant.load" => Self::InvariantLoad,
            b"nontemporal" => Self::Nontemporal,
            b"llvm.loop" => Self::Loop,
            b"mmra" => Self::FenceSpaces,
            b"amdgpu.no.fine.grained.memory" => Self::NoFineGrained,
            b"amdgpu.no.remote.memory" => Self::NoRemote,
            b"amdgpu.ignore.denormal.mode" => Self::IgnoreDenormalMode,
            b"noalias.addrspace" => Self::ExcludedSpaces,
            b"reqd_work_group_size" => Self::RequiredGroupSize,
            b"work_group_size_hint" => Self::GroupSizeHint,
            b"vec_type_hint" => Self::VectorHint,
            b"associated" => Self::Associated,
            b"kernel_arg_name" => Self::ArgName,
            b"kernel_arg_type" => Self::ArgType,
            b"kernel_arg_access_qual" => Self::ArgAccess,
            b"kernel_arg_type_qual" => Self::ArgTypeQualifiers,
            _ => return None,
        })
    }
}

/// What an attachment adds to a memory access.
pub fn refine_access<'a>(
    access: &mut Access,
    kind: Attachment,
    node: NodeId,
    metadata: &dyn Metadata<'a>,
) -> Result<()> {
    match kind {
        Attachment::InvariantLoad => access.invariant = true,
        Attachment::Nontemporal => access.nontemporal = true,
        Attachment::NoFineGrained => access.no_fine_grained = true,
        Attachment::NoRemote => access.no_remote = true,
        Attachment::IgnoreDenormalMode => access.ignore_denormal_mode = true,
        Attachment::ExcludedSpaces => {
            let private = u64::from(AddressSpace::PRIVATE.0);
            access.not_private = metadata.operands(node)?.chunks(2).any(|range| {
                matches!(range, &[Operand::Int(from), Operand::Int(to)] if (from..to).contains(&private))
            });
        }
        Attachment::FenceSpaces => {
            let (local, global) = fenced_spaces(node, metadata)?;
            (access.local_only, access.global_only) = (local && !global, global && !local);
        }
        _ => {}
    }
    Ok(())
}

/// Whether `!mmra`, which is one tag or a list of them, names LDS and global memory.
fn fenced_spaces(node: NodeId, metadata: &dyn Metadata<'_>) -> Result<(bool, bool)> {
    let mut tags = vec![metadata.operands(node)?];
    for operand in tags[0].clone() {
        if let Operand::Node(tag) = operand {
            tags.push(metadata.operands(tag)?);
        }
    }
    let names = |space: &str| {
        tags.iter().any(|tag| match tag.as_slice() {
            [Operand::String(key), Operand::String(value)] => {
                matches!(&**key, "amdgpu-synchronize-as" | "amdgpu-as") && value == space
            }
            _ => false,
        })
    };
    Ok((names("local"), names("global")))
}

/// The error that `!fpmath` allows, in halves of an ulp.
pub fn allowed_error(node: NodeId, metadata: &dyn Metadata<'_>) -> Result<u64> {
    match metadata.operands(node)?.as_slice() {
        [Operand::Float(ulps)] => Ok(u64::from((ulps * 2.0) as u16)),
        _ => bail!("!fpmath must hold one float"),
    }
}

/// What `!llvm.loop` asks of [`wavesmith_ir::BlockData::unroll`].
pub fn unroll_count(node: NodeId, metadata: &dyn Metadata<'_>) -> Result<u32> {
    for operand in metadata.operands(node)?.iter().skip(1) {
        let &Operand::Node(property) = operand else { continue };
        let property = metadata.operands(property)?;
        let Some(Operand::String(name)) = property.first() else { continue };
        match (&**name, property.get(1)) {
            ("llvm.loop.unroll.disable", _) => return Ok(1),
            ("llvm.loop.unroll.full" | "llvm.loop.unroll.enable", _) => return Ok(u32::MAX),
            ("llvm.loop.unroll.count", Some(&Operand::Int(count))) => return Ok(count as u32),
            _ => {}
        }
    }
    Ok(0)
}

/// Applies an attachment of a function.
pub fn describe_function(
    function: &mut Function,
    kind: Attachment,
    node: NodeId,
    metadata: &dyn Metadata<'_>,
    linker: &mut Linker,
) -> Result<()> {
    let field: fn(&mut KernelArgInfo) -> &mut Option<String> = match kind {
        Attachment::Debug => {
            if let Some(path) = metadata.file_of_scope(node)? {
                let (file, line) = (linker.source_file(path)?, metadata.line_of_function(node)?);
                linker.note_location(function.line, SourceLocation { file, line, column: 0 });
            }
            return Ok(());
        }
        Attachment::RequiredGroupSize => {
            let size = group_size(node, metadata)?;
            let threads = size.iter().fold(1u32, |threads, &side| threads.saturating_mul(side));
            ensure!((1..=1024).contains(&threads), "a workgroup must have 1 to 1024 threads");
            function.attributes.required_group_size = Some(size);
            return Ok(());
        }
        Attachment::GroupSizeHint => {
            function.attributes.group_size_hint = Some(group_size(node, metadata)?);
            return Ok(());
        }
        _ if !function.is_kernel() => return Ok(()),
        Attachment::VectorHint => {
            function.attributes.vector_hint = opencl_type(&metadata.operands(node)?);
            return Ok(());
        }
        Attachment::Associated => bail!("{NO_ENQUEUE}"),
        Attachment::ArgName => |info| &mut info.name,
        Attachment::ArgType => |info| &mut info.type_name,
        Attachment::ArgAccess => |info| &mut info.access_qualifier,
        Attachment::ArgTypeQualifiers => |info| &mut info.type_qualifiers,
        _ => return Ok(()),
    };
    for (param, operand) in function.params.iter_mut().zip(metadata.operands(node)?) {
        if let Operand::String(text) = operand {
            *field(param.opencl.get_or_insert_default()) = Some(text.into_owned());
        }
    }
    Ok(())
}

/// The name of a type that is given as a value of it and whether it is signed.
fn opencl_type(operands: &[Operand<'_>]) -> Option<String> {
    let &[Operand::Undefined(ty), Operand::Int(is_signed)] = operands else { return None };
    let sign = if ty.is_int() && is_signed == 0 { "u" } else { "" };
    let element = match ty.scalar() {
        Scalar::Int(8) => "char",
        Scalar::Int(16) => "short",
        Scalar::Int(32) => "int",
        Scalar::Int(64) => "long",
        Scalar::F16 => "half",
        Scalar::F32 => "float",
        Scalar::F64 => "double",
        _ => return None,
    };
    let lanes = if ty.is_vector() { ty.lanes().to_string() } else { String::new() };
    Some(format!("{sign}{element}{lanes}"))
}

fn group_size(node: NodeId, metadata: &dyn Metadata<'_>) -> Result<[u32; 3]> {
    match *metadata.operands(node)?.as_slice() {
        [Operand::Int(x), Operand::Int(y), Operand::Int(z)] => {
            Ok([x, y, z].map(|side| u32::try_from(side).unwrap_or(u32::MAX)))
        }
        _ => bail!("a workgroup size must be three integers"),
    }
}

/// Adds the formats of an input's `printf` calls.
pub fn add_printf_formats(module: &mut Module, metadata: &dyn Metadata<'_>) -> Result<()> {
    for entry in metadata.named("llvm.printf.fmts")? {
        if let Operand::Node(entry) = entry
            && let [Operand::String(format), ..] = &*metadata.operands(entry)?
        {
            module.printf_formats.push(format.to_string());
        }
    }
    Ok(())
}

/// Reads the module flags and the OpenCL version.
pub fn describe_module(module: &mut Module, metadata: &dyn Metadata<'_>) -> Result<()> {
    for flag in metadata.named("llvm.module.flags")? {
        if let Operand::Node(flag) = flag
            && let [_, Operand::String(name), Operand::Int(value)] = &*metadata.operands(flag)?
            && matches!(&**name, "amdhsa_code_object_version" | "amdgpu_code_object_version")
        {
            ensure!(
                matches!(value, 400 | 500 | 600),
                "code object version {value} is not supported"
            );
            module.code_object_version = Some((value / 100) as u8);
        }
    }
    if let Some(&Operand::Node(version)) = metadata.named("opencl.ocl.version")?.first()
        && let [Operand::Int(major), Operand::Int(minor), ..] = *metadata.operands(version)?
    {
        module.opencl_version = Some([major as u32, minor as u32]);
    }
    Ok(())
}
