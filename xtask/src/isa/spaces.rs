//! The opcode field of each encoding, and operand fields that make its opcodes decode.

use super::mc::Code;

// The register numbers in the probes, by which an operand's text shows its field.
pub const DST: u128 = 96;
pub const A: u128 = 16;
pub const B: u128 = 48;
pub const C: u128 = 64;
const V: u128 = 256;

/// The opcodes of one encoding.
pub struct Space {
    pub encoding: &'static str,
    /// The bits that mark the encoding, of which the first dword's top `prefix_bits` count.
    prefix: u128,
    prefix_bits: u32,
    shift: u32,
    count: u32,
    bytes: usize,
    /// Operand fields to try, best first. Fields that an opcode does not use must be zero.
    operands: Vec<u128>,
}

impl Space {
    pub fn probes(&self) -> impl Iterator<Item = (u16, Code)> {
        (0..self.count).flat_map(move |opcode| {
            let fixed = self.prefix | u128::from(opcode) << self.shift;
            self.operands.iter().map(move |fields| {
                (opcode as u16, Code { bits: fixed | fields, bytes: self.bytes })
            })
        })
    }

    /// The opcode in an instruction's first dword, if it is of this encoding.
    pub fn opcode(&self, word: u32) -> Option<u16> {
        let matches = (word ^ self.prefix as u32) >> (32 - self.prefix_bits) == 0;
        matches.then_some((word >> self.shift & (self.count.next_power_of_two() - 1)) as u16)
    }
}

fn space(
    encoding: &'static str,
    prefix: (u128, u32),
    opcode: (u32, u32),
    bytes: usize,
    operands: Vec<u128>,
) -> Space {
    Space {
        encoding,
        prefix: prefix.0,
        prefix_bits: prefix.1,
        shift: opcode.0,
        count: opcode.1,
        bytes,
        operands,
    }
}

/// Every combination of `fields`, fullest first.
fn subsets(fields: &[u128]) -> Vec<u128> {
    let mut choices: Vec<u32> = (0..1 << fields.len()).collect();
    choices.sort_by_key(|choice| choice.count_zeros());
    let chosen = |choice: u32| {
        (0..fields.len()).filter(|at| choice >> at & 1 != 0).map(|at| fields[at]).sum()
    };
    choices.into_iter().map(chosen).collect()
}

/// The encodings of a generation. Where one prefix extends another, the longer comes first.
pub fn spaces(generation: u32) -> Vec<Space> {
    let mut spaces = scalar(generation);
    spaces.extend(vector(generation));
    let gds = 1 << if matches!(generation, 8 | 9) { 16 } else { 17 };
    let fields = subsets(&[A << 32, B << 40, C << 48, DST << 56]);
    let both = fields.iter().copied().chain(fields.iter().map(|fields| fields | gds)).collect();
    spaces.push(space("ds", (0xd800_0000, 6), (u128::ilog2(gds) + 1, 256), 8, both));
    spaces.extend(if generation < 12 { memory(generation) } else { memory_gfx12() });
    let export = if matches!(generation, 8 | 9) { 0xc400_0000 } else { 0xf800_0000 };
    spaces.push(space("export", (export, 6), (0, 1), 8, vec![0]));
    spaces
}

fn scalar(generation: u32) -> Vec<Space> {
    let smem = subsets(&[B << 6, C / 2]);
    vec![
        space(
            "sop1",
            (0xbe80_0000, 9),
            (8, 256),
            4,
            [subsets(&[DST << 16, A]), vec![DST << 16 | 125, 125]].concat(),
        ),
        space("sopc", (0xbf00_0000, 9), (16, 128), 4, vec![B << 8 | A, 1 << 8 | A]),
        space("sopp", (0xbf80_0000, 9), (16, 128), 4, vec![1, 0]),
        space("sopk", (0xb000_0000, 4), (23, 29), 4, vec![DST << 16 | 1, 1, 124 << 16 | 1]),
        space("sop2", (0x8000_0000, 2), (23, 96), 4, subsets(&[DST << 16, B << 8, A])),
        match generation {
            ..8 => space("smem", (0xc000_0000, 5), (22, 32), 4, vec![]),
            8 | 9 => {
                space("smem", (0xc000_0000, 6), (18, 256), 8, subsets(&[B << 6, C / 2, 1 << 17]))
            }
            10 | 11 => space("smem", (0xf400_0000, 6), (18, 256), 8, smem),
            _ => space("smem", (0xf400_0000, 6), (13, 64), 8, smem),
        },
    ]
}

fn vector(generation: u32) -> Vec<Space> {
    let sources = |a: u128, b: u128, c: u128| (a | b << 9 | c << 18) << 32;
    let (va, vb, vc) = (V + A, V + B, V + C);
    let mut three = [
        (va, vb, vc),
        (va, vb, C),
        (va, B, C),
        (va, vb, 0),
        (va, B, 0),
        (A, A, 0),
        (va, 0, 0),
        (A, 0, 0),
        (0, vb, 0),
        (0, 0, 0),
    ]
    .map(|(a, b, c)| DST | sources(a, b, c))
    .to_vec();
    three.extend([126 | sources(va, vb, 0), sources(va, vb, 0), 0]);
    let two = DST << 17 | B << 9 | va;
    let mut spaces = vec![
        space("vop1", (0x7e00_0000, 7), (9, 256), 4, vec![DST << 17 | va, DST << 17 | A, 0]),
        space("vopc", (0x7c00_0000, 7), (17, 256), 4, vec![B << 9 | va]),
        space("vop2", (0, 1), (25, 62), 4, vec![two, 0]),
    ];
    match generation {
        ..8 => spaces.push(space("vop3", (0xd000_0000, 6), (17, 512), 8, vec![])),
        8 => spaces.push(space("vop3", (0xd000_0000, 6), (16, 1024), 8, three.clone())),
        9 => spaces.extend([
            space("vop3p", (0xd380_0000, 9), (16, 128), 8, three.clone()),
            space("vop3", (0xd000_0000, 6), (16, 896), 8, three.clone()),
        ]),
        _ => spaces.extend([
            space(
                "vop3p",
                (0xcc00_0000, 8),
                (16, 256),
                8,
                [
                    &three[..],
                    &[three[0] | 3 << 59, three[0] | 3 << 59 | 1 << 14, sources(va, vb, V)],
                ]
                .concat(),
            ),
            space("vop3", (0xd400_0000, 6), (16, 1024), 8, three.clone()),
        ]),
    }
    if generation < 11 {
        let prefix = if matches!(generation, 8 | 9) { 0xd400_0000 } else { 0xc800_0000 };
        spaces.push(space("vintrp", (prefix, 6), (16, 4), 4, vec![DST << 18 | 1]));
    } else {
        spaces.push(space("vinterp", (0xcd00_0000, 8), (16, 128), 8, vec![three[0]]));
        spaces.push(space("ldsdir", (0xce00_0000, 8), (20, 4), 4, vec![DST]));
    }
    spaces
}

/// Matrix operations that follow a scale instruction, each with that instruction's opcode.
pub fn scaled_spaces(generation: u32) -> Vec<(u16, Space)> {
    let matrices = DST | ((V + A) | (V + B) << 9 | (V + C) << 18) << 32;
    let scaled = |vop3p: u128, scale: u16, scales: u128, marker: u128| {
        let prefix = vop3p | u128::from(scale) << 16 | scales << 32 | vop3p << 64;
        (
            scale,
            space(
                "vop3p",
                (prefix, 16),
                (80, 256 >> u32::from(generation == 9)),
                16,
                vec![(matrices | marker) << 64, (matrices | 3 << 59 | 1 << 14) << 64],
            ),
        )
    };
    let scales = (V + 2) | (V + 4) << 9;
    match generation {
        9 => vec![scaled(0xd380_0000, 0x2c, scales, 1 << 11)],
        12 => [0x35, 0x3a].map(|scale| scaled(0xcc00_0000, scale, scales | V << 18, 0)).into(),
        _ => vec![],
    }
}

/// The first and second operations of VOPD and VOPD3, each beside a move.
pub fn dual_spaces() -> [Space; 4] {
    const MOVE: u128 = 8;
    let short = (V + A) | (V + A + 1) << 32 | (DST + 2) << 48 | DST << 56;
    let long = (V + A) | (V + A + 2) << 32 | DST << 64 | (DST + 3) << 88;
    let with = |fields: u128, second: u128, third: u128| {
        vec![fields | second | third, fields | second, fields]
    };
    [
        space("vopd.x", (0xc800_0000, 6), (22, 16), 8, with(short | MOVE << 17, B << 9, 0)),
        space("vopd.y", (0xc800_0000, 6), (17, 32), 8, with(short | MOVE << 22, B << 41, 0)),
        space("vopd3.x", (0xcf00_0000, 8), (18, 64), 12, with(long | MOVE << 12, B << 48, C << 56)),
        space("vopd3.y", (0xcf00_0000, 8), (12, 64), 12, with(long | MOVE << 18, B << 72, C << 80)),
    ]
}

fn memory(generation: u32) -> Vec<Space> {
    let (data, descriptor) = (B << 40, (C / 4) << 48);
    let buffer = vec![data | descriptor, data | descriptor | 1 << 14, descriptor | 1 << 16, 0];
    let mut spaces = vec![space(
        "mubuf",
        (0xe000_0000, 6),
        (18, if generation < 10 { 128 } else { 256 }),
        8,
        buffer,
    )];
    let typed = |prefix, opcode| space("mtbuf", (prefix, 6), opcode, 8, vec![data | descriptor]);
    spaces.push(typed(
        0xe800_0000,
        if matches!(generation, 8 | 9 | 11) { (15, 16) } else { (16, 8) },
    ));
    if generation == 10 {
        // The opcode's top bit is apart from the rest.
        spaces.push(Space { encoding: "mtbuf+8", ..typed(0xe800_0000 | 1 << 53, (16, 8)) });
    }
    let segments = if generation < 9 { 1 } else { 3 };
    for (segment, encoding) in (0..segments).zip(["flat", "scratch", "global"]) {
        let (segment_shift, returns) = if generation < 11 { (14, 1 << 16) } else { (16, 1 << 14) };
        let no_base = match generation {
            10 => 0x7d,
            11 => 0x7c,
            _ if segment == 0 => 0,
            _ => 0x7f,
        };
        let fields = A << 32 | B << 40 | no_base << 48 | DST << 56;
        let prefix = 0xdc00_0000 | segment << segment_shift;
        spaces.push(space(encoding, (prefix, 6), (18, 128), 8, vec![fields | returns, fields]));
    }
    let image = |flags: &[u128]| {
        let fields = A << 32 | data | descriptor;
        [1, 3, 15]
            .iter()
            .flat_map(|dmask| flags.iter().map(move |flag| fields | dmask << 8 | flag))
            .collect()
    };
    if generation == 11 {
        spaces.push(space("image", (0xf000_0000, 6), (18, 256), 8, image(&[0x80, 0x8080, 0x98])));
    } else {
        spaces.push(space("image", (0xf000_0000, 6), (18, 128), 8, image(&[0x1000])));
        spaces.push(space(
            "image+128",
            (0xf000_0001, 6),
            (18, 128),
            8,
            image(&[0x1000, 0x9000, 0x1030]),
        ));
    }
    spaces
}

fn memory_gfx12() -> Vec<Space> {
    let buffer = B << 32 | C << 41 | 1 << 55;
    let mut spaces = vec![
        space("mubuf", (0xc400_0000, 6), (14, 128), 12, vec![buffer, buffer | 1 << 52]),
        space("mtbuf", (0xc420_0000, 6), (14, 16), 12, vec![buffer]),
    ];
    for (segment, encoding) in (0..).zip(["flat", "scratch", "global"]) {
        let fields = 0x7c | DST << 32 | B << 55 | A << 64;
        let operands = vec![fields | 1 << 52, fields, 0x7c, C];
        spaces.push(space(encoding, (0xec00_0000 | segment << 24, 8), (14, 256), 12, operands));
    }
    let fields = B << 32 | C << 41 | A << 64;
    let image = [(1, 0), (3, 0), (15, 0), (15, 16), (1, 6)]
        .map(|(dmask, flags)| fields | dmask << 22 | flags)
        .to_vec();
    let tensor = 1 | 1 << 22 | 0x7c << 56 | (A | B << 8 | C << 16 | DST << 24) << 64;
    spaces.push(space("image", (0xd000_0000, 6), (14, 256), 12, [&image[..], &[tensor]].concat()));
    spaces.push(space("image+256", (0xe400_0000, 6), (14, 256), 12, image));
    spaces
}
