//! The modes that a kernel sets, and that the functions which it calls must share.

use wavesmith_ir::{Error, Module};

/// Refuses kernels of different wave sizes, and gives functions of a `dynamic` denormal mode theirs.
pub fn settle(module: &mut Module) -> Result<(), Error> {
    let kernels = || module.functions.values().filter(|function| function.is_kernel());
    let mut sized = kernels().filter_map(|it| Some((it, it.attributes.wave_size?)));
    if let Some((first, size)) = sized.next()
        && let Some((other, _)) = sized.find(|&(_, other)| other != size)
    {
        let (one, two) = (&first.name, &other.name);
        let message = format!("`{one}` and `{two}` differ in wave size: compile them apart");
        return Err(Error::new(other.line, message));
    }
    let flushing = kernels().filter(|kernel| kernel.attributes.flush_f32_denormals).count();
    let all_flush = flushing == kernels().count();
    for function in module.functions.values_mut().filter(|it| flushing > 0 && !it.is_kernel()) {
        let attributes = &mut function.attributes;
        if attributes.inherits_denormal_mode {
            attributes.flush_f32_denormals = all_flush;
            // Division differs with the mode, so kernels of both kinds need a copy each.
            attributes.always_inline |= !all_flush;
            attributes.no_inline &= all_flush;
        }
    }
    Ok(())
}
