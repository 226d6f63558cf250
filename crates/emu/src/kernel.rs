//! Finds a kernel in a code object, as the runtime does, and checks that a launch suits it.

use wavesmith_isa::{Family, Feature, Generation, Target};
use wavesmith_object::metadata::{self, Metadata};
use wavesmith_object::{CodeObject, FileKind, Image, KernelDescriptor};

use crate::Error;
use crate::device::CODE_BASE;
use crate::launch::{Launch, LaunchError};

const MAX_IMAGE: u64 = 256 << 20;
const MAX_GROUP_SIZE: u32 = 1024;
const ENTRY_ALIGNMENT: u64 = 256;
/// Firmware that preloads arguments starts a kernel this far in, past the code that loads them.
const PRELOAD_PROLOGUE: u64 = 256;

pub struct Kernel {
    pub image: Image,
    /// In the kernel's own wave size.
    pub target: Target,
    pub metadata: metadata::Kernel,
    pub descriptor: KernelDescriptor,
    pub descriptor_address: u64,
    pub entry: u64,
}

pub fn unsuitable(cause: String) -> Error {
    LaunchError(cause).into()
}

pub fn malformed(cause: String) -> Error {
    wavesmith_object::Error::Malformed(cause).into()
}

impl Kernel {
    /// A relocatable file is linked first.
    pub fn load(file: &[u8], name: Option<&str>) -> Result<Kernel, Error> {
        let object = CodeObject::read(file)?;
        if object.target.generation() < Generation::Gfx8 || object.target.family() == Family::Gfx125
        {
            return Err(unsuitable(format!(
                "the emulator runs gfx8 to gfx120x, and this code is for {}",
                object.target.name()
            )));
        }
        if object.metadata.is_empty() {
            return Err(malformed(
                "it has no metadata, so its kernels' arguments are unknown".into(),
            ));
        }
        let metadata = choose(Metadata::from_msgpack(&object.metadata)?.kernels, name)?;
        let image = match Image::is_loadable(file) {
            true => Image::load(file, CODE_BASE, MAX_IMAGE)?,
            false => Image::load(&object.write(FileKind::Loadable)?, CODE_BASE, MAX_IMAGE)?,
        };
        let found = image
            .symbol(&metadata.symbol)
            .and_then(|address| Some((address, image.bytes_at(address)?.first_chunk()?)));
        let (descriptor_address, bytes) = found.ok_or_else(|| {
            malformed(format!("the descriptor `{}` is not exported", metadata.symbol))
        })?;
        let descriptor = KernelDescriptor::from_bytes(bytes, object.target);
        let skipped =
            if descriptor.user_sgpr_kernarg_preload_length > 0 { PRELOAD_PROLOGUE } else { 0 };
        let entry =
            descriptor_address.wrapping_add_signed(descriptor.entry_offset).wrapping_add(skipped);
        let kernel = Kernel {
            target: descriptor.refine(object.target),
            image,
            metadata,
            descriptor,
            descriptor_address,
            entry,
        };
        kernel.check_descriptor()?;
        Ok(kernel)
    }

    fn check_descriptor(&self) -> Result<(), Error> {
        let Kernel { descriptor, metadata, target, .. } = self;
        let system = [
            descriptor.system_sgpr_workgroup_id_x,
            descriptor.system_sgpr_workgroup_id_y,
            descriptor.system_sgpr_workgroup_id_z,
            descriptor.system_sgpr_workgroup_info,
        ];
        let initialised = descriptor.user_sgpr_count + system.map(u32::from).iter().sum::<u32>();
        let needs_sixteen = target.has(Feature::UserSgprInit16Bug) && !target.is_wave64();
        let rules = [
            (self.descriptor_address.is_multiple_of(64), "is not aligned to 64 bytes"),
            (
                self.entry.is_multiple_of(ENTRY_ALIGNMENT),
                "points at code that is not aligned to 256 bytes",
            ),
            (
                descriptor.user_sgpr_count >= descriptor.implied_user_sgprs(),
                "counts fewer user SGPRs than it enables",
            ),
            (descriptor.user_sgpr_count <= 16, "asks for more than 16 user SGPRs"),
            (
                !needs_sixteen || initialised >= 16,
                "must have 16 SGPRs initialised on this processor",
            ),
            (
                metadata.wavefront_size == u32::from(target.wave_size),
                "and the metadata disagree on the wave size",
            ),
            (
                metadata.group_segment_fixed_size == descriptor.group_segment_fixed_size,
                "and the metadata disagree on the LDS size",
            ),
            (
                metadata.private_segment_fixed_size == descriptor.private_segment_fixed_size,
                "and the metadata disagree on the scratch size",
            ),
        ];
        match rules.into_iter().find(|(holds, _)| !holds) {
            Some((_, complaint)) => {
                Err(malformed(format!("the descriptor of `{}` {complaint}", metadata.name)))
            }
            None => Ok(()),
        }
    }

    pub fn check_grid(&self, launch: &Launch) -> Result<(), Error> {
        let (name, size) = (&self.metadata.name, launch.group_size);
        let items = size.iter().fold(1_u32, |items, &n| items.saturating_mul(n));
        let most = self.metadata.max_flat_workgroup_size.min(MAX_GROUP_SIZE);
        if !(1..=most).contains(&items) {
            return Err(unsuitable(format!(
                "`{name}` takes workgroups of 1 to {most} work-items, not {size:?}"
            )));
        }
        if let Some(required) =
            self.metadata.reqd_workgroup_size.filter(|&required| required != size)
        {
            return Err(unsuitable(format!(
                "`{name}` requires the group size {required:?}, not {size:?}"
            )));
        }
        if (0..3).any(|axis| launch.groups[axis].checked_mul(size[axis]).is_none()) {
            return Err(unsuitable("a dimension of the grid has 2^32 work-items or more".into()));
        }
        Ok(())
    }
}

fn choose(
    mut kernels: Vec<metadata::Kernel>,
    name: Option<&str>,
) -> Result<metadata::Kernel, Error> {
    let found = match name {
        Some(name) => kernels.iter().position(|kernel| kernel.name == name),
        None => (kernels.len() == 1).then_some(0),
    };
    let Some(index) = found else {
        let problem = name.map_or("the launch names no kernel".into(), |name| {
            format!("there is no kernel `{name}`")
        });
        let known: Vec<_> = kernels.iter().map(|kernel| format!("`{}`", kernel.name)).collect();
        let known = if known.is_empty() { "none".into() } else { known.join(", ") };
        return Err(unsuitable(format!("{problem}; the code object has {known}")));
    };
    Ok(kernels.swap_remove(index))
}
