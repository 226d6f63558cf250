//! A simple sampler: two dimensions, the nearest texel of the nearest level, and wrapping edges.

use wavesmith_emu::launch::Array;

use crate::isa::{Texture, texture};

struct Level {
    size: [usize; 2],
    texels: Vec<[f32; 4]>,
}

/// A texture and its smaller levels, each the means of four texels of the one before.
pub(super) struct Image(Vec<Level>);

impl Image {
    /// From floats in the shape `[height, width, 4]`, or from a square's worth in any other.
    pub fn new(array: &Array) -> Option<Self> {
        let texel = |bytes: &[u8; 16]| {
            std::array::from_fn(|at| f32::from_le_bytes(bytes.as_chunks().0[at]))
        };
        let texels: Vec<[f32; 4]> = array.bytes.as_chunks().0.iter().map(texel).collect();
        let size = match array.shape[..] {
            [height, width, 4] => [width, height],
            _ => [texels.len().isqrt(); 2],
        };
        let mut levels = Vec::from_iter(
            (size[0] * size[1] == texels.len() && !texels.is_empty())
                .then_some(Level { size, texels }),
        );
        while let Some(level) = levels.last().filter(|level| level.size != [1, 1]) {
            let size = level.size.map(|length| (length / 2).max(1));
            let mean = |index: usize| {
                let corner = [index % size[0], index / size[0]].map(|at| 2 * at as i64);
                let four = [[0, 0], [1, 0], [0, 1], [1, 1]]
                    .map(|[x, y]| level.texel([corner[0] + x, corner[1] + y]));
                std::array::from_fn(|channel| {
                    four.iter().map(|texel| texel[channel]).sum::<f32>() / 4.0
                })
            };
            levels.push(Level { size, texels: (0..size[0] * size[1]).map(mean).collect() });
        }
        (!levels.is_empty()).then_some(Self(levels))
    }

    /// `slopes` are the changes of the coordinates from one pixel to the next, across and down.
    pub fn fetch(&self, inst: &Texture, bits: [u32; 4], slopes: [[f32; 4]; 2]) -> [u32; 4] {
        let level = |number: usize| &self.0[number.min(self.0.len() - 1)];
        let offset = |axis: usize| ((inst.offsets << (27 - 5 * axis)) as i32 >> 27) as f32 / 2.0;
        if inst.op == texture::SIZE {
            let [width, height] = level(bits[0] as usize).size;
            return [width, height, 1, self.0.len()].map(|number| number as u32);
        }
        if inst.op == texture::LOAD {
            let place = [0, 1].map(|axis| i64::from(bits[axis] as i32) + offset(axis) as i64);
            return level(bits[3] as usize).texel(place).map(f32::to_bits);
        }
        let coordinates = bits.map(f32::from_bits);
        let scale = |level: &Level, axis: usize| {
            if inst.normalized >> axis & 1 != 0 { level.size[axis] as f32 } else { 1.0 }
        };
        let [across, down] = slopes
            .map(|slope| (slope[0] * scale(level(0), 0)).hypot(slope[1] * scale(level(0), 1)));
        let (kind, by_slope) = (inst.op & !texture::COMPARE, across.max(down).log2());
        let (detail, reference) = match kind {
            texture::SAMPLE_LEVEL => (coordinates[3], coordinates[2]),
            texture::SAMPLE_BIAS => (by_slope + coordinates[3], coordinates[2]),
            _ => (by_slope, coordinates[3]),
        };
        let level = level(detail.round() as usize);
        let texel = level
            .texel([0, 1].map(|axis| {
                (coordinates[axis] * scale(level, axis) + offset(axis)).floor() as i64
            }));
        if kind == inst.op { texel } else { [f32::from(reference <= texel[0]); 4] }
            .map(f32::to_bits)
    }
}

impl Level {
    fn texel(&self, place: [i64; 2]) -> [f32; 4] {
        let [x, y] = [0, 1].map(|axis| place[axis].rem_euclid(self.size[axis] as i64) as usize);
        self.texels[y * self.size[0] + x]
    }
}
