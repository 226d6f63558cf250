//! Launch files: which kernel to run, on what grid, with what arguments, and what must come out.
//!
//! Nothing here depends on an instruction set. A runner reads the buffers of a [`Launch`] and
//! leaves their final contents in the same place.

mod array;
mod compare;
mod file;

pub use array::{Array, Dtype};
pub use compare::{Difference, Expectation, NarrowFloat, Tolerance};

/// The most bytes of buffers, expected ones included, that one launch file may describe.
pub const MAX_DATA: u64 = 1 << 30;

/// A launch file that cannot be read, or does not suit its kernel.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct LaunchError(pub String);

#[derive(Debug, Clone, PartialEq)]
pub struct Buffer {
    pub array: Array,
    pub expect: Option<Expectation>,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Arg {
    /// Global memory.
    Buffer(Buffer),
    /// A value passed as it is, in memory order.
    Value(Vec<u8>),
    Null,
    /// A pointer to this many bytes of LDS.
    Local(u32),
}

#[derive(Debug, Clone, PartialEq)]
pub struct Launch {
    /// May be left out if the code object has one kernel.
    pub kernel: Option<String>,
    pub groups: [u32; 3],
    pub group_size: [u32; 3],
    /// Bytes of LDS beyond what the kernel declares.
    pub dynamic_lds: u32,
    pub global_offset: [u64; 3],
    /// OpenCL's `get_work_dim`. By default, the last dimension of more than one work-item.
    pub dims: Option<u16>,
    pub args: Vec<Arg>,
}

impl Launch {
    pub fn new(groups: [u32; 3], group_size: [u32; 3], args: Vec<Arg>) -> Launch {
        Launch {
            kernel: None,
            groups,
            group_size,
            dynamic_lds: 0,
            global_offset: [0; 3],
            dims: None,
            args,
        }
    }

    pub fn dimensions(&self) -> u16 {
        let is_used = |&axis: &usize| self.groups[axis] > 1 || self.group_size[axis] > 1;
        self.dims.unwrap_or_else(|| (0..3).rfind(is_used).map_or(1, |axis| axis as u16 + 1))
    }

    /// Each buffer with its position among all arguments.
    pub fn buffers(&self) -> impl Iterator<Item = (usize, &Buffer)> {
        self.args.iter().enumerate().filter_map(|(index, arg)| match arg {
            Arg::Buffer(buffer) => Some((index, buffer)),
            _ => None,
        })
    }

    /// One entry for each buffer that does not hold what is expected of it.
    pub fn differences(&self) -> Vec<Difference> {
        let compare = |(index, buffer): (usize, &Buffer)| {
            buffer.expect.as_ref()?.compare(index, &buffer.array.bytes)
        };
        self.buffers().filter_map(compare).collect()
    }
}
