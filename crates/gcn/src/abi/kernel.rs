//! A kernel's argument segment, and the registers that the hardware fills when a wave starts.

use std::ops::Range;

use wavesmith_ir::{Function, Param};
use wavesmith_isa::{Feature, Target};
use wavesmith_object::Version;
use wavesmith_object::metadata::hidden_size;

use super::Needs;

const USER_SGPRS: u16 = 16;

/// Registers are SGPR numbers, and `None` where the input is not asked for.
pub struct KernelLayout {
    /// Of each parameter in the segment.
    pub offsets: Vec<u32>,
    pub hidden_start: u32,
    pub segment_size: u32,
    pub segment_align: u32,

    pub dispatch_ptr: Option<u16>,
    pub queue_ptr: Option<u16>,
    pub kernarg_ptr: Option<u16>,
    pub dispatch_id: Option<u16>,
    pub flat_scratch_init: Option<u16>,
    /// They hold the first dwords of the segment.
    pub preloaded: Range<u16>,
    pub user_sgprs: u16,
    pub group_ids: [Option<u16>; 3],
    /// Where the wave's offset in scratch memory arrives, if the kernel turns out to use any.
    pub wave_offset: u16,
    pub last_workitem_axis: usize,
}

/// The size and alignment of a parameter in the segment.
pub fn argument_shape(param: &Param) -> (u32, u32) {
    let natural = param.ty.bytes().next_power_of_two();
    let align = match param.ty {
        ty if ty.is_vector() => natural,
        // A fat pointer is aligned as the buffer resource in it.
        ty if ty.is_ptr() => natural.min(16),
        _ => natural.min(8),
    };
    param.by_ref.map_or((natural, align), |size| (size, param.align.max(1)))
}

/// The offset of each parameter, and then their end.
pub fn argument_offsets(params: &[Param]) -> Vec<u32> {
    let mut offsets = Vec::with_capacity(params.len() + 1);
    let end = params.iter().map(argument_shape).fold(0u32, |end, (size, align)| {
        offsets.push(end.next_multiple_of(align));
        end.next_multiple_of(align).saturating_add(size).min(u32::MAX >> 2)
    });
    offsets.push(end);
    offsets
}

impl KernelLayout {
    pub(super) fn new(kernel: &Function, needs: Needs, target: Target, version: Version) -> Self {
        let mut offsets = argument_offsets(&kernel.params);
        let explicit_end = offsets.pop().unwrap_or(0);
        let hidden_start = explicit_end.next_multiple_of(8);
        let has_hidden = needs.contains(Needs::IMPLICIT_ARGS);
        let segment_size = if has_hidden {
            hidden_start + kernel.attributes.hidden_size.unwrap_or(hidden_size(version))
        } else {
            explicit_end.next_multiple_of(4)
        };
        let aligns = kernel.params.iter().map(|param| argument_shape(param).1);

        let is_architected = target.has(Feature::ArchitectedFlatScratch);
        // The first four hold the scratch resource, unless the hardware keeps that itself.
        let mut next = if is_architected { 0 } else { 4 };
        let mut pair = |wanted: bool| {
            next += 2 * u16::from(wanted);
            wanted.then(|| next - 2)
        };
        let dispatch_ptr = pair(needs.contains(Needs::DISPATCH_PTR));
        let queue_ptr = pair(needs.contains(Needs::QUEUE_PTR));
        let kernarg_ptr = pair(segment_size > 0);
        let dispatch_id = pair(needs.contains(Needs::DISPATCH_ID));
        let flat_scratch_init = pair(needs.contains(Needs::FLAT_SCRATCH) && !is_architected);
        let preloaded = next..next + preloaded_dwords(kernel, &offsets, USER_SGPRS - next, target);

        let has_id_registers = !target.has(Feature::ArchitectedSgprs);
        let has_id = [0, 1, 2]
            .map(|axis| has_id_registers && (axis == 0 || needs.contains(Needs::group_id(axis))));
        let ids_before = |axis: usize| has_id[..axis].iter().filter(|&&has| has).count() as u16;
        let must_fill = target.has(Feature::UserSgprInit16Bug) && !target.is_wave64();
        let user_sgprs =
            if must_fill { preloaded.end.max(USER_SGPRS - ids_before(3)) } else { preloaded.end };
        let varies = |&axis: &usize| {
            needs.contains(Needs::workitem_id(axis)) && kernel.attributes.workitem_limit(axis) > 1
        };
        Self {
            offsets,
            hidden_start,
            segment_size,
            segment_align: aligns.fold(if has_hidden { 8 } else { 4 }, u32::max),
            dispatch_ptr,
            queue_ptr,
            kernarg_ptr,
            dispatch_id,
            flat_scratch_init,
            preloaded,
            user_sgprs,
            group_ids: [0, 1, 2].map(|axis| has_id[axis].then(|| user_sgprs + ids_before(axis))),
            wave_offset: user_sgprs + ids_before(3),
            last_workitem_axis: (1..3).rfind(varies).unwrap_or(0),
        }
    }
}

/// The dwords of the leading `inreg` parameters that fit in the `free` user SGPRs.
fn preloaded_dwords(kernel: &Function, offsets: &[u32], free: u16, target: Target) -> u16 {
    let wanted = |(param, _): &(&Param, _)| {
        target.has(Feature::KernargPreload) && param.in_register && param.by_ref.is_none()
    };
    let ends = kernel
        .params
        .iter()
        .zip(offsets)
        .take_while(wanted)
        .map(|(param, offset)| (offset + argument_shape(param).0).div_ceil(4));
    ends.take_while(|&end| end <= free.into()).last().unwrap_or(0) as u16
}
