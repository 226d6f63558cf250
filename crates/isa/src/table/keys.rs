// How the index tables are keyed. The build script and the crate both include this file.

/// Each encoding, in the order of `Encoding`, with the number of its opcodes.
const ENCODINGS: [(&str, usize); 22] = [
    ("sop1", 256), ("sop2", 128), ("sopk", 32), ("sopc", 128), ("sopp", 128), ("smem", 256),
    ("vop1", 256), ("vop2", 64), ("vopc", 256), ("vop3", 1024), ("vop3p", 256), ("vintrp", 4),
    ("vinterp", 128), ("ldsdir", 4), ("ds", 256), ("mubuf", 256), ("mtbuf", 128), ("flat", 256),
    ("scratch", 256), ("global", 256), ("image", 512), ("export", 1),
];

/// Where each encoding's opcodes start among an instruction set's, and then where they all end.
const OPCODE_STARTS: [usize; ENCODINGS.len() + 1] = {
    let mut starts = [0; ENCODINGS.len() + 1];
    let mut index = 0;
    while index < ENCODINGS.len() {
        starts[index + 1] = starts[index] + ENCODINGS[index].1;
        index += 1;
    }
    starts
};
const OPCODE_SLOTS: usize = OPCODE_STARTS[ENCODINGS.len()];

/// The size of the open-addressed table of mnemonics.
const BUCKETS: usize = 1 << 13;

fn first_bucket(mnemonic: &str) -> usize {
    let mix = |hash: u32, byte: u8| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193);
    (mnemonic.bytes().fold(0x811c_9dc5, mix).wrapping_mul(0x9e37_79b9) >> 19) as usize
}
