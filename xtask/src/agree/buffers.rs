//! Runs one workgroup of our code and of LLVM's on the same random inputs.
//!
//! With no launch file, the launch is worked out: element types come from the IR's typed pointers,
//! buffers grow until LLVM's code stays inside them, and the workgroup takes the shape in which
//! its work-items write the most.

use wavesmith_emu::float::Format;
use wavesmith_emu::launch::{
    Arg, Array, Buffer, Dtype, Expectation, Launch, NarrowFloat, Tolerance,
};
use wavesmith_emu::{Cause, Error, Options, Random};
use wavesmith_object::CodeObject;
use wavesmith_object::metadata::{Kernel, Metadata};

use crate::Result;

const MAX_BUFFER: usize = 512 << 20;
/// Random values repeat with this period, a prime, so that long buffers are quick to make.
const PERIOD: usize = 65521;

#[derive(Clone, Copy)]
struct Element {
    dtype: Dtype,
    format: Option<Format>,
}

fn element(parameter: &str) -> Result<Element> {
    let (dtype, format) = match parameter.trim().split_once('*').map(|(pointee, _)| pointee) {
        Some("half") => (Dtype::Float16, Some(Format::F16)),
        Some("bfloat") => (Dtype::Uint16, Some(Format::BF16)),
        Some("float") => (Dtype::Float32, Some(Format::F32)),
        Some("double") => (Dtype::Float64, Some(Format::F64)),
        Some("i1" | "i8") => (Dtype::Uint8, None),
        Some("i16") => (Dtype::Uint16, None),
        Some("i32") => (Dtype::Uint32, None),
        Some("i64") => (Dtype::Uint64, None),
        _ => {
            return Err(format!(
                "there is no launch file, and no input can be made up for `{}`",
                parameter.trim()
            )
            .into());
        }
    };
    Ok(Element { dtype, format })
}

/// Floats between 0 and 1/2, which neither cancel nor overflow in sums; integers below 64.
fn random_bytes(element: Element, seed: usize, size: usize) -> Vec<u8> {
    let mut random = Random::new(seed as u64);
    let mut value = || match element.format {
        Some(format) => format.nearest((1 + random.below(1 << 20)) as f64 / f64::from(1 << 21)),
        None => random.below(64) as u64,
    };
    let period: Vec<u8> = (0..PERIOD)
        .flat_map(|_| value().to_le_bytes().into_iter().take(element.dtype.size()))
        .collect();
    let mut bytes = period.repeat(size.div_ceil(period.len()));
    bytes.truncate(size);
    bytes
}

struct Inputs<'a> {
    kernel: &'a Kernel,
    elements: Vec<Element>,
    buffers: Vec<Vec<u8>>,
}

impl Inputs<'_> {
    /// The buffers after a run. One that the kernel overruns is made longer, and the run repeated.
    fn run(&mut self, code: &[u8], shape: [u32; 3]) -> Result<Vec<Array>> {
        loop {
            let buffer = |(element, bytes): (&Element, &Vec<u8>)| {
                Arg::Buffer(Buffer {
                    array: Array::new(element.dtype, bytes.clone()),
                    expect: None,
                })
            };
            let mut launch = Launch::new(
                [1; 3],
                shape,
                self.elements.iter().zip(&self.buffers).map(buffer).collect(),
            );
            launch.kernel = Some(self.kernel.name.clone());
            match wavesmith_emu::run(code, &mut launch, &Options::default()) {
                Ok(_) => {
                    return Ok(launch.buffers().map(|(_, buffer)| buffer.array.clone()).collect());
                }
                Err(error) => self.grow(&error).ok_or(error)?,
            }
        }
    }

    fn grow(&mut self, error: &Error) -> Option<()> {
        let Error::Fault(fault) = error else { return None };
        let Cause::Access(access) = &fault.cause else { return None };
        let (name, _, offset) = access.nearest.as_ref()?;
        let index: usize = name.strip_prefix("argument ")?.parse().ok()?;
        let size = (usize::try_from(*offset).ok()? + access.size).next_power_of_two();
        (size <= MAX_BUFFER)
            .then(|| self.buffers[index] = random_bytes(self.elements[index], index, size))
    }

    fn changed_bytes(&self, results: &[Array]) -> usize {
        let changed = |(result, input): (&Array, &Vec<u8>)| {
            result.bytes.iter().zip(input).filter(|(new, old)| new != old).count()
        };
        results.iter().zip(&self.buffers).map(changed).sum()
    }
}

/// Every way to fill the largest workgroup in `axes` dimensions.
fn shapes(kernel: &Kernel, axes: u32) -> Vec<[u32; 3]> {
    let total = kernel.max_flat_workgroup_size;
    let all = (1..=total).flat_map(|x| (1..=total / x).map(move |y| [x, y, total / x / y]));
    let fits = |shape: &[u32; 3]| {
        shape.iter().product::<u32>() == total
            && shape[axes as usize..].iter().all(|&size| size == 1)
    };
    kernel.reqd_workgroup_size.map_or_else(|| all.filter(fits).collect(), |required| vec![required])
}

pub fn differences(ir: &str, ours: &[u8], theirs: &[u8]) -> Result<Vec<String>> {
    let mut complaints = Vec::new();
    for kernel in &Metadata::from_msgpack(&CodeObject::read(theirs)?.metadata)?.kernels {
        let parameters =
            ir.split_once(&format!("@{}(", kernel.name)).and_then(|(_, rest)| rest.split_once(')'));
        let elements: Vec<_> = parameters
            .ok_or("the kernel's signature was not found")?
            .0
            .split(',')
            .map(element)
            .collect::<Result<_>>()?;
        let mut inputs = Inputs { kernel, buffers: vec![Vec::new(); elements.len()], elements };
        let axes = ["workitem.id.y", "workitem.id.z"]
            .iter()
            .rposition(|id| ir.contains(id))
            .map_or(1, |last| last as u32 + 2);
        let mut best = (0, [1; 3]);
        for shape in shapes(kernel, axes) {
            best = best.max((
                inputs.run(theirs, shape).map_or(0, |results| inputs.changed_bytes(&results)),
                shape,
            ));
        }
        if best.0 == 0 {
            return Err("LLVM's code writes nothing, in any shape of workgroup".into());
        }
        let (expected, got) = (inputs.run(theirs, best.1)?, inputs.run(ours, best.1)?);
        for (index, ((array, got), element)) in
            expected.into_iter().zip(got).zip(&inputs.elements).enumerate()
        {
            // Sums in another order differ in about the last third of their bits.
            let rtol = element
                .format
                .map(|format| (-(f64::from(format.mantissa_bits()) * 2.0 / 3.0)).exp2());
            let tolerance =
                rtol.map_or(Tolerance::Exact, |rtol| Tolerance::Near { rtol, atol: rtol / 16.0 });
            let holds = (element.format == Some(Format::BF16)).then_some(NarrowFloat::Bf16);
            let overran = (got.bytes.len() != array.bytes.len())
                .then(|| format!("our code reaches further into argument {index} than LLVM's"));
            complaints.extend(overran.or_else(|| {
                Some(
                    Expectation { array, holds, tolerance }.compare(index, &got.bytes)?.to_string(),
                )
            }));
        }
    }
    Ok(complaints)
}
