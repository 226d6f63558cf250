//! What the runtime and the command processor do before a wave's first instruction: memory,
//! arguments, the dispatch packet, and the initial registers.

use wavesmith_isa::{Feature, Generation, Reg, Target};
use wavesmith_object::metadata::{self, ValueKind};

use crate::alu::Mode;
use crate::device::{
    CODE_BASE, DATA_BASE, DATA_STRIDE, Device, PRIVATE_APERTURE, SCRATCH_BASE, SHARED_APERTURE,
};
use crate::kernel::{Kernel, malformed, unsuitable};
use crate::launch::{Arg, Launch};
use crate::memory::{Memory, Region};
use crate::random::Random;
use crate::wave::{Wave, slot};
use crate::{Error, Options};

/// As the runtime aligns its allocations.
const BUFFER_ALIGNMENT: u64 = 256;
const MAX_KERNARG_SIZE: u32 = 1 << 20;
const MAX_SCRATCH_PER_LANE: u32 = 256 << 10;
/// Far enough apart that an overrun never lands in another wave's scratch.
const SCRATCH_STRIDE: u64 = 64 << 20;
const LDS_GRANULE: u32 = 512;
/// The offset in the queue of the high halves of the two apertures, for processors without registers for them.
const QUEUE_APERTURES: usize = 0x40;

pub struct Dispatch<'a> {
    kernel: &'a Kernel,
    pub groups: [u32; 3],
    group_size: [u32; 3],
    pub waves_per_group: u32,
    user_sgprs: Vec<u32>,
    lds_size: u32,
    scratch_per_lane: u32,
    scratch_regions: Vec<usize>,
    /// The region of each buffer argument, by the argument's position.
    buffer_regions: Vec<(usize, usize)>,
}

/// A buffer straddles a multiple of 4 GiB, so that a carry lost from an address shows.
fn map_data(memory: &mut Memory, name: String, bytes: Vec<u8>, writable: bool) -> (usize, u64) {
    let boundary = DATA_BASE + memory.regions().len() as u64 * DATA_STRIDE;
    let address = boundary - bytes.len() as u64 / 2 / BUFFER_ALIGNMENT * BUFFER_ALIGNMENT;
    (memory.map(Region { name, address, bytes, writable }), address)
}

fn halves(value: u64) -> [u32; 2] {
    [value as u32, (value >> 32) as u32]
}

impl<'a> Dispatch<'a> {
    /// Moves the launch's buffers into `memory`. [`Dispatch::return_buffers`] moves them back.
    pub fn new(
        kernel: &'a Kernel,
        launch: &mut Launch,
        options: &Options,
        memory: &mut Memory,
        random: &mut Random,
    ) -> Result<Self, Error> {
        kernel.check_grid(launch)?;
        let descriptor = &kernel.descriptor;
        let stack = if descriptor.uses_dynamic_stack { options.dynamic_stack } else { 0 };
        let mut dispatch = Dispatch {
            kernel,
            groups: launch.groups,
            group_size: launch.group_size,
            waves_per_group: launch
                .group_size
                .iter()
                .product::<u32>()
                .div_ceil(kernel.target.wave_size.into()),
            user_sgprs: Vec::new(),
            lds_size: descriptor.group_segment_fixed_size.saturating_add(launch.dynamic_lds),
            scratch_per_lane: descriptor.private_segment_fixed_size.saturating_add(stack),
            scratch_regions: Vec::new(),
            buffer_regions: Vec::new(),
        };
        let mut kernarg = dispatch.plain_arguments(launch, random)?;
        dispatch.check_sizes()?;
        dispatch.map_code_and_scratch(memory);
        let queue = map_data(memory, "the queue".into(), queue(), false).1;
        dispatch.map_buffers(launch, memory, &mut kernarg);
        for arg in kernel.metadata.args.iter().filter(|arg| arg.value_kind.is_hidden()) {
            if let Some(value) = dispatch.hidden_value(arg.value_kind, launch, queue) {
                put(&mut kernarg, arg, &value.to_le_bytes());
            }
        }
        let preloaded = kernarg
            .as_chunks()
            .0
            .iter()
            .map(|word| u32::from_le_bytes(*word))
            .chain(std::iter::repeat(0));
        let preloaded = preloaded.skip(descriptor.user_sgpr_kernarg_preload_offset as usize);
        let preloaded: Vec<u32> =
            preloaded.take(descriptor.user_sgpr_kernarg_preload_length as usize).collect();
        let kernarg = map_data(memory, "the kernel arguments".into(), kernarg, false).1;
        let packet =
            map_data(memory, "the dispatch packet".into(), dispatch.packet(launch, kernarg), false)
                .1;
        dispatch.user_sgprs =
            [dispatch.requested_sgprs(packet, queue, kernarg), preloaded].concat();
        Ok(dispatch)
    }

    pub fn return_buffers(&self, launch: &mut Launch, memory: &mut Memory) {
        for &(index, region) in &self.buffer_regions {
            if let Arg::Buffer(buffer) = &mut launch.args[index] {
                buffer.array.bytes = std::mem::take(memory.bytes_mut(region));
            }
        }
    }

    fn explicit_args(&self) -> impl Iterator<Item = &'a metadata::Arg> + use<'a> {
        self.kernel.metadata.args.iter().filter(|arg| !arg.value_kind.is_hidden())
    }

    /// The argument block, with everything but buffers and hidden arguments filled in.
    fn plain_arguments(&mut self, launch: &Launch, random: &mut Random) -> Result<Vec<u8>, Error> {
        let metadata::Kernel { name, args, kernarg_segment_size: size, .. } = &self.kernel.metadata;
        if *size > MAX_KERNARG_SIZE
            || args.iter().any(|arg| arg.offset.saturating_add(arg.size) > *size)
        {
            return Err(malformed(format!("the arguments of `{name}` do not fit their block")));
        }
        let (expected, given) = (self.explicit_args().count(), launch.args.len());
        if expected != given {
            return Err(unsuitable(format!(
                "`{name}` takes {expected} arguments, and the launch gives {given}"
            )));
        }
        // The runtime rounds the block up, and compilers rely on that to widen their loads.
        let mut kernarg = vec![0; size.next_multiple_of(64) as usize];
        random.fill_bytes(&mut kernarg);
        for (index, (arg, given)) in self.explicit_args().zip(&launch.args).enumerate() {
            let is_lds = arg.value_kind == ValueKind::DynamicSharedPointer;
            match given {
                Arg::Value(bytes) if bytes.len() == arg.size as usize => {
                    put(&mut kernarg, arg, bytes)
                }
                Arg::Null | Arg::Buffer(_) if arg.size == 8 => put(&mut kernarg, arg, &[0; 8]),
                Arg::Null if is_lds => put(&mut kernarg, arg, &u32::MAX.to_le_bytes()),
                Arg::Local(size) if is_lds => {
                    let start = self
                        .lds_size
                        .checked_next_multiple_of(arg.pointee_align.unwrap_or(16).max(1))
                        .unwrap_or(u32::MAX);
                    put(&mut kernarg, arg, &start.to_le_bytes());
                    self.lds_size = start.saturating_add(*size);
                }
                _ => {
                    let (size, kind) = (arg.size, arg.value_kind.name());
                    return Err(unsuitable(format!(
                        "argument {index} does not suit `{name}`, which takes {size} bytes there ({kind})"
                    )));
                }
            }
        }
        Ok(kernarg)
    }

    fn check_sizes(&self) -> Result<(), Error> {
        let (name, target) = (&self.kernel.metadata.name, self.kernel.target);
        if self.lds_size > target.lds_size() {
            return Err(unsuitable(format!(
                "`{name}` would need {} bytes of LDS, and {} has {}",
                self.lds_size,
                target.name(),
                target.lds_size()
            )));
        }
        if self.scratch_per_lane > MAX_SCRATCH_PER_LANE {
            return Err(unsuitable(format!(
                "`{name}` would need {} bytes of scratch a lane, and the limit is {MAX_SCRATCH_PER_LANE}",
                self.scratch_per_lane
            )));
        }
        Ok(())
    }

    fn map_code_and_scratch(&mut self, memory: &mut Memory) {
        for segment in &self.kernel.image.segments {
            let name = format!("the code object's segment at {:#x}", segment.address);
            memory.map(Region {
                name,
                address: CODE_BASE + segment.address,
                bytes: segment.bytes.clone(),
                writable: segment.writable,
            });
        }
        let size = self.scratch_per_lane.next_multiple_of(4) as usize
            * usize::from(self.kernel.target.wave_size);
        for wave in (0..self.waves_per_group).filter(|_| self.kernel.descriptor.uses_scratch()) {
            let (name, address) =
                (format!("the scratch of wave {wave}"), SCRATCH_BASE + scratch_offset(wave));
            self.scratch_regions.push(memory.map(Region {
                name,
                address,
                bytes: vec![0; size],
                writable: true,
            }));
        }
    }

    fn map_buffers(&mut self, launch: &mut Launch, memory: &mut Memory, kernarg: &mut [u8]) {
        for (index, (arg, given)) in self.explicit_args().zip(&mut launch.args).enumerate() {
            if let Arg::Buffer(buffer) = given {
                let (region, address) = map_data(
                    memory,
                    format!("argument {index}"),
                    std::mem::take(&mut buffer.array.bytes),
                    true,
                );
                put(kernarg, arg, &address.to_le_bytes());
                self.buffer_regions.push((index, region));
            }
        }
    }

    /// Services that the emulator lacks, such as `printf`, get a null pointer.
    fn hidden_value(&self, kind: ValueKind, launch: &Launch, queue: u64) -> Option<u64> {
        use ValueKind::*;
        let axis = |first: ValueKind| kind as usize - first as usize;
        Some(match kind {
            HiddenNone => return None,
            HiddenBlockCountX | HiddenBlockCountY | HiddenBlockCountZ => {
                self.groups[axis(HiddenBlockCountX)].into()
            }
            HiddenGroupSizeX | HiddenGroupSizeY | HiddenGroupSizeZ => {
                self.group_size[axis(HiddenGroupSizeX)].into()
            }
            HiddenGlobalOffsetX | HiddenGlobalOffsetY | HiddenGlobalOffsetZ => {
                launch.global_offset[axis(HiddenGlobalOffsetX)]
            }
            HiddenGridDims => launch.dimensions().into(),
            HiddenDynamicLdsSize => {
                (self.lds_size - self.kernel.descriptor.group_segment_fixed_size).into()
            }
            HiddenPrivateBase => PRIVATE_APERTURE >> 32,
            HiddenSharedBase => SHARED_APERTURE >> 32,
            HiddenQueuePtr => queue,
            _ => 0,
        })
    }

    /// An HSA kernel dispatch packet.
    fn packet(&self, launch: &Launch, kernarg: u64) -> Vec<u8> {
        const KERNEL_DISPATCH: u32 = 2;
        let [x, y, z] = self.group_size;
        let grid = [0, 1, 2].map(|axis| self.groups[axis] * self.group_size[axis]);
        let head = [KERNEL_DISPATCH | u32::from(launch.dimensions()) << 16, x | y << 16, z];
        let pointers = [CODE_BASE + self.kernel.descriptor_address, kernarg, 0, 0].map(halves);
        let words =
            [&head[..], &grid, &[self.scratch_per_lane, self.lds_size], pointers.as_flattened()]
                .concat();
        words.into_iter().flat_map(u32::to_le_bytes).collect()
    }

    fn requested_sgprs(&self, packet: u64, queue: u64, kernarg: u64) -> Vec<u32> {
        let (descriptor, target) = (&self.kernel.descriptor, self.kernel.target);
        let per_lane = self.scratch_per_lane.next_multiple_of(4);
        let flat_scratch =
            if target.has(Feature::GlobalScratch) { halves(SCRATCH_BASE) } else { [0, per_lane] };
        let all: [(bool, &[u32]); 7] = [
            (descriptor.user_sgpr_private_segment_buffer, &scratch_resource(target)),
            (descriptor.user_sgpr_dispatch_ptr, &halves(packet)),
            (descriptor.user_sgpr_queue_ptr, &halves(queue)),
            (descriptor.user_sgpr_kernarg_segment_ptr, &halves(kernarg)),
            (descriptor.user_sgpr_dispatch_id, &[0, 0]),
            (descriptor.user_sgpr_flat_scratch_init, &flat_scratch),
            (descriptor.user_sgpr_private_segment_size, &[per_lane]),
        ];
        all.iter()
            .filter(|(wanted, _)| *wanted)
            .flat_map(|(_, words)| words.iter().copied())
            .collect()
    }

    /// Fills LDS and scratch with garbage, and returns how many bytes that was.
    pub fn start_group(&self, device: &mut Device, random: &mut Random) -> usize {
        device.lds.resize(self.lds_size.next_multiple_of(LDS_GRANULE) as usize, 0);
        random.fill_bytes(&mut device.lds);
        let mut filled = device.lds.len();
        for &region in &self.scratch_regions {
            let bytes = device.memory.bytes_mut(region);
            random.fill_bytes(bytes);
            filled += bytes.len();
        }
        filled
    }

    /// Sets the registers that the descriptor asks for, over whatever garbage the wave holds.
    pub fn start_wave(&self, wave: &mut Wave, group: [u32; 3]) {
        let (descriptor, target) = (&self.kernel.descriptor, self.kernel.target);
        wave.pc = self.kernel.entry;
        wave.scalars[usize::from(Reg::NULL.index)] = 0;
        wave.set(Reg::SCC, (wave.scalar(Reg::SCC) & 1).into());
        wave.set(Reg::MODE, self.mode().into());
        wave.scalars[..self.user_sgprs.len()].copy_from_slice(&self.user_sgprs);

        // gfx12 passes the workgroup's id in trap temporaries, and in no numbered register.
        let in_sgprs = !target.has(Feature::ArchitectedSgprs);
        let enabled = [
            descriptor.system_sgpr_workgroup_id_x,
            descriptor.system_sgpr_workgroup_id_y,
            descriptor.system_sgpr_workgroup_id_z,
        ];
        let info = u32::from(wave.index == 0) << 31
            | if target.generation() >= Generation::Gfx10 {
                wave.index << 20
            } else {
                wave.index << 6
            }
            | self.waves_per_group;
        let offset = scratch_offset(wave.index);
        let system =
            [0, 1, 2].map(|axis| (enabled[axis] && in_sgprs, group[axis])).into_iter().chain([
                (descriptor.system_sgpr_workgroup_info, info),
                (descriptor.system_sgpr_private_segment_wavefront_offset, offset as u32),
            ]);
        let free = wave.scalars[descriptor.user_sgpr_count as usize..].iter_mut();
        free.zip(system.filter(|(wanted, _)| *wanted))
            .for_each(|(register, (_, value))| *register = value);
        if !in_sgprs {
            let has_yz = enabled[1] || enabled[2];
            wave.set(
                Reg::ttmp(8, 2),
                u64::from(group[0]) << 32 | u64::from(has_yz) << 30 | u64::from(wave.index) << 25,
            );
            if has_yz {
                wave.set(
                    Reg::ttmp(7, 1),
                    (group[1] & 0xffff | if enabled[2] { group[2] << 16 } else { 0 }).into(),
                );
            }
        }
        if descriptor.enable_private_segment {
            wave.set(Reg::FLAT_SCRATCH, SCRATCH_BASE + offset);
        }
        self.number_work_items(wave);
    }

    fn number_work_items(&self, wave: &mut Wave) {
        let ([width, height, depth], size) = (self.group_size, wave.size() as u32);
        let first = wave.index * size;
        let live = (width * height * depth - first).min(size);
        wave.set(Reg::EXEC, u64::MAX >> (64 - live));
        let axes = self.kernel.descriptor.system_vgpr_workitem_id.min(2) as usize + 1;
        let v0 = slot(Reg::vgpr(0, 1));
        let is_packed = self.kernel.target.has(Feature::PackedWorkitemIds);
        for (lane, item) in (first..first + live).enumerate() {
            let ids = &[item % width, item / width % height, item / (width * height)][..axes];
            match is_packed {
                true => {
                    wave.vector_mut(v0)[lane] = ids.iter().rfold(0, |packed, id| packed << 10 | id)
                }
                false => ids
                    .iter()
                    .enumerate()
                    .for_each(|(axis, &id)| wave.vector_mut(v0 + axis)[lane] = id),
            }
        }
    }

    fn mode(&self) -> u32 {
        let d = &self.kernel.descriptor;
        let flags = [
            (d.dx10_clamp, Mode::DX10_CLAMP),
            (d.ieee_mode, Mode::IEEE),
            (d.fp16_overflow, Mode::FP16_OVERFLOW),
        ];
        let fields = d.float_round_mode_32
            | d.float_round_mode_16_64 << 2
            | d.float_denorm_mode_32 << 4
            | d.float_denorm_mode_16_64 << 6;
        flags.iter().filter(|(set, _)| *set).fold(fields, |mode, (_, bit)| mode | bit)
    }
}

/// Even the first wave's is not 0, so that code which forgets to add it faults.
fn scratch_offset(wave: u32) -> u64 {
    u64::from(wave + 1) * SCRATCH_STRIDE
}

/// A buffer resource that interleaves the lanes' dwords.
fn scratch_resource(target: Target) -> [u32; 4] {
    const SWIZZLED: u64 = 1 << 63;
    const ADDS_LANE: u32 = 1 << 23;
    let index_stride = if target.is_wave64() { 3 } else { 2 } << 21;
    let rest = match target.generation() {
        Generation::Gfx8 => 1 << 19, // Elements of four bytes.
        Generation::Gfx9 => 0,
        _ => 2 << 28, // No range check.
    };
    let [low, high] = halves(SCRATCH_BASE | SWIZZLED);
    [low, high, u32::MAX, ADDS_LANE | index_stride | rest]
}

fn queue() -> Vec<u8> {
    let mut queue = vec![0; 256];
    let apertures = SHARED_APERTURE >> 32 | PRIVATE_APERTURE;
    queue[QUEUE_APERTURES..][..8].copy_from_slice(&apertures.to_le_bytes());
    queue
}

fn put(kernarg: &mut [u8], arg: &metadata::Arg, value: &[u8]) {
    let field = &mut kernarg[arg.offset as usize..][..arg.size as usize];
    field.iter_mut().zip(value).for_each(|(byte, value)| *byte = *value);
}
