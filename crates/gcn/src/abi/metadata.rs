//! A kernel's descriptor and metadata.

use wavesmith_ir::{self as ir, Function, HiddenInputs, Module, Param};
use wavesmith_isa::{Feature, Target};
use wavesmith_object::metadata::{Access, AddressSpace, Arg, Kernel, ValueKind, hidden_slots};
use wavesmith_object::{KernelDescriptor, Version};

use super::kernel::argument_shape;
use super::{FunctionAbi, KernelLayout, Needs};

/// The denormal mode that keeps inputs and results.
const KEEP_DENORMALS: u32 = 3;

/// The bytes that version 4 adds for a stack of unknown depth, which it cannot ask the runtime for.
const ASSUMED_STACK: u32 = 16384;

/// What a function's code uses. Register counts are one more than the highest number.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Resources {
    pub sgprs: u32,
    pub vgprs: u32,
    pub agprs: u32,
    pub uses_vcc: bool,
    /// Bytes for each lane.
    pub stack: u32,
    /// It recurses or calls unknown code, so `stack` may not be enough.
    pub dynamic_stack: bool,
    pub spilled_sgprs: u32,
    pub spilled_vgprs: u32,
    pub code_size: u32,
}

pub fn describe_kernel(
    module: &Module,
    kernel: &Function,
    (abi, layout): (&FunctionAbi, &KernelLayout),
    mut resources: Resources,
    (target, version): (Target, Version),
) -> (KernelDescriptor, Kernel) {
    if version == Version::V4 && std::mem::take(&mut resources.dynamic_stack) {
        resources.stack = resources.stack.saturating_add(ASSUMED_STACK);
    }
    let descriptor = descriptor(kernel, abi, layout, resources, target);
    let (attributes, is_v5) = (&kernel.attributes, version >= Version::V5);
    let mut args: Vec<Arg> = kernel
        .params
        .iter()
        .zip(&layout.offsets)
        .map(|(param, &offset)| explicit_argument(param, offset))
        .collect();
    if abi.needs.contains(Needs::IMPLICIT_ARGS) {
        let prints = !module.printf_formats.is_empty();
        let slots = hidden_slots(version).iter().filter(|slot| match slot.kind {
            _ if layout.hidden_start + slot.offset + slot.size > layout.segment_size => false,
            ValueKind::HiddenPrintfBuffer => prints,
            // Version 4 has one slot for the two.
            ValueKind::HiddenHostcallBuffer if prints && !is_v5 => false,
            kind => wants_hidden(kind, kernel, abi.needs, target),
        });
        args.extend(
            slots.map(|slot| Arg::new(slot.kind, layout.hidden_start + slot.offset, slot.size)),
        );
    }
    let [max_num_workgroups_x, max_num_workgroups_y, max_num_workgroups_z] =
        attributes.max_groups.map(|most| (most > 0).then_some(most));
    let metadata = Kernel {
        agpr_count: target.has(Feature::Agprs).then_some(resources.agprs),
        args,
        group_segment_fixed_size: descriptor.group_segment_fixed_size,
        kernarg_segment_align: layout.segment_align,
        kernarg_segment_size: layout.segment_size,
        kind: attributes.startup_kind.map(Into::into),
        language: module.opencl_version.map(|_| "OpenCL C".into()),
        language_version: module.opencl_version,
        max_flat_workgroup_size: attributes
            .flat_group_size
            .map_or(attributes.max_group_size(), |[_, most]| most),
        max_num_workgroups_x,
        max_num_workgroups_y,
        max_num_workgroups_z,
        private_segment_fixed_size: resources.stack,
        reqd_workgroup_size: attributes.required_group_size,
        sgpr_count: descriptor.next_free_sgpr + descriptor.extra_sgprs(target),
        sgpr_spill_count: Some(resources.spilled_sgprs),
        uniform_work_group_size: (is_v5 && attributes.uniform_group_size).then_some(1),
        uses_dynamic_stack: is_v5.then_some(resources.dynamic_stack),
        vec_type_hint: attributes.vector_hint.clone(),
        vgpr_count: descriptor.next_free_vgpr,
        vgpr_spill_count: Some(resources.spilled_vgprs),
        workgroup_processor_mode: (is_v5 && target.has(Feature::WgpMode))
            .then_some(u32::from(!target.cumode)),
        workgroup_size_hint: attributes.group_size_hint,
        ..Kernel::new(&kernel.name, target)
    };
    (descriptor, metadata)
}

fn descriptor(
    kernel: &Function,
    abi: &FunctionAbi,
    layout: &KernelLayout,
    resources: Resources,
    target: Target,
) -> KernelDescriptor {
    let denormal_mode = |flushes: bool| if flushes { 0 } else { KEEP_DENORMALS };
    let mut descriptor = KernelDescriptor {
        group_segment_fixed_size: abi.lds.dynamic_start,
        private_segment_fixed_size: resources.stack,
        kernarg_size: layout.segment_size,
        user_sgpr_count: layout.user_sgprs.into(),
        user_sgpr_private_segment_buffer: !target.has(Feature::ArchitectedFlatScratch),
        user_sgpr_dispatch_ptr: layout.dispatch_ptr.is_some(),
        user_sgpr_queue_ptr: layout.queue_ptr.is_some(),
        user_sgpr_kernarg_segment_ptr: layout.kernarg_ptr.is_some(),
        user_sgpr_dispatch_id: layout.dispatch_id.is_some(),
        user_sgpr_flat_scratch_init: layout.flat_scratch_init.is_some(),
        user_sgpr_kernarg_preload_length: layout.preloaded.len() as u32,
        uses_dynamic_stack: resources.dynamic_stack,
        system_sgpr_workgroup_id_y: abi.needs.contains(Needs::GROUP_Y),
        system_sgpr_workgroup_id_z: abi.needs.contains(Needs::GROUP_Z),
        system_vgpr_workitem_id: layout.last_workitem_axis as u32,
        reserve_vcc: resources.uses_vcc,
        reserve_flat_scratch: layout.flat_scratch_init.is_some(),
        float_denorm_mode_32: denormal_mode(kernel.attributes.flush_f32_denormals),
        float_denorm_mode_16_64: denormal_mode(kernel.attributes.flush_f16_f64_denormals),
        ..KernelDescriptor::new(target)
    };
    descriptor.ieee_mode &= !kernel.attributes.no_ieee_mode;
    descriptor.dx10_clamp &= !kernel.attributes.no_dx10_clamp;
    let uses_scratch = resources.stack > 0
        || resources.dynamic_stack
        || abi.needs.intersects(Needs::PRIVATE | Needs::FLAT_SCRATCH);
    descriptor.set_uses_scratch(target, uses_scratch);
    // The registers that the hardware fills must be allocated, whether or not they are read.
    let filled_sgprs = u32::from(layout.wave_offset)
        + u32::from(descriptor.system_sgpr_private_segment_wavefront_offset);
    let filled_vgprs = if target.has(Feature::PackedWorkitemIds) {
        1
    } else {
        layout.last_workitem_axis as u32 + 1
    };
    descriptor.set_registers(
        target,
        resources.sgprs.max(filled_sgprs),
        resources.vgprs.max(filled_vgprs),
        resources.agprs,
    );
    descriptor.set_code_size(target, resources.code_size);
    descriptor
}

fn explicit_argument(param: &Param, offset: u32) -> Arg {
    let space =
        param.ty.address_space().filter(|_| param.by_ref.is_none() && !param.ty.is_vector());
    let space = if param.declared_flat { Some(ir::AddressSpace::FLAT) } else { space };
    let (kind, address_space) = match space {
        Some(ir::AddressSpace::LOCAL) => {
            (ValueKind::DynamicSharedPointer, Some(AddressSpace::Local))
        }
        Some(ir::AddressSpace::GLOBAL) => (ValueKind::GlobalBuffer, Some(AddressSpace::Global)),
        Some(ir::AddressSpace::CONSTANT) => (ValueKind::GlobalBuffer, Some(AddressSpace::Constant)),
        Some(ir::AddressSpace::FLAT) => (ValueKind::GlobalBuffer, Some(AddressSpace::Generic)),
        Some(ir::AddressSpace::PRIVATE) => (ValueKind::GlobalBuffer, Some(AddressSpace::Private)),
        Some(ir::AddressSpace::REGION) => (ValueKind::GlobalBuffer, Some(AddressSpace::Region)),
        None | Some(ir::AddressSpace::BUFFER_FAT) => (ValueKind::ByValue, None),
        Some(_) => (ValueKind::GlobalBuffer, None),
    };
    let info = param.opencl.as_deref().cloned().unwrap_or_default();
    let has_qualifier = |word: &str| {
        info.type_qualifiers
            .as_ref()
            .is_some_and(|all| all.split(' ').any(|each| each == word))
            .then_some(true)
    };
    // The runtime passes its own objects for OpenCL's opaque types.
    let (kind, address_space) = match info.type_name.as_deref() {
        _ if has_qualifier("pipe").is_some() => (ValueKind::Pipe, None),
        Some("sampler_t") => (ValueKind::Sampler, None),
        Some("queue_t") => (ValueKind::Queue, None),
        Some(name) if is_image(name) => (ValueKind::Image, None),
        _ => (kind, address_space),
    };
    let actual_access = match (param.read_only, param.write_only) {
        _ if space.is_none() || !param.no_alias => None,
        (true, _) => Some(Access::ReadOnly),
        (_, true) => Some(Access::WriteOnly),
        _ => None,
    };
    Arg {
        access: info.access_qualifier.as_deref().and_then(Access::from_name),
        actual_access,
        address_space,
        is_const: has_qualifier("const"),
        is_pipe: has_qualifier("pipe"),
        is_restrict: has_qualifier("restrict"),
        is_volatile: has_qualifier("volatile"),
        name: info.name.clone().or_else(|| param.name.clone()),
        pointee_align: (kind == ValueKind::DynamicSharedPointer).then_some(param.align.max(1)),
        type_name: info.type_name.clone(),
        ..Arg::new(kind, offset, argument_shape(param).0)
    }
}

fn is_image(type_name: &str) -> bool {
    let shape = type_name.strip_prefix("image").and_then(|rest| rest.strip_suffix("_t"));
    let is_known =
        |word| matches!(word, "1d" | "2d" | "3d" | "array" | "buffer" | "depth" | "msaa");
    shape.is_some_and(|shape| shape.split('_').all(is_known))
}

/// The runtime only prepares the costly hidden arguments that the metadata lists.
fn wants_hidden(kind: ValueKind, kernel: &Function, needs: Needs, target: Target) -> bool {
    let unless_unused = |input| !kernel.attributes.unused_inputs.contains(input);
    match kind {
        ValueKind::HiddenHostcallBuffer => unless_unused(HiddenInputs::HOSTCALL),
        ValueKind::HiddenMultigridSyncArg => unless_unused(HiddenInputs::MULTIGRID_SYNC),
        ValueKind::HiddenHeapV1 => unless_unused(HiddenInputs::HEAP),
        ValueKind::HiddenDefaultQueue => unless_unused(HiddenInputs::DEFAULT_QUEUE),
        ValueKind::HiddenCompletionAction => unless_unused(HiddenInputs::COMPLETION_ACTION),
        ValueKind::HiddenQueuePtr => unless_unused(HiddenInputs::QUEUE),
        ValueKind::HiddenPrivateBase | ValueKind::HiddenSharedBase => {
            !target.has(Feature::ApertureRegs)
        }
        ValueKind::HiddenDynamicLdsSize => {
            needs.contains(Needs::DYNAMIC_LDS)
                || kernel
                    .params
                    .iter()
                    .any(|param| param.ty.address_space() == Some(ir::AddressSpace::LOCAL))
        }
        _ => true,
    }
}
