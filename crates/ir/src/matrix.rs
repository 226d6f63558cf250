//! The shape of a matrix intrinsic, packed into its immediate.

use crate::access::numbered;

numbered! {
    MatrixFamily {
        Mfma,
        ScaledMfma,
        SparseMfma,
        Wmma,
        SparseWmma,
    }
}

numbered! {
    MatrixElement {
        F64,
        F32,
        Xf32,
        F16,
        Bf16,
        /// gfx90a's `bf16.1k` forms, with twice the elements of gfx908's.
        Bf16Wide,
        Fp8,
        Bf8,
        F8F6F4,
        I32,
        I8,
        Iu8,
        Iu4,
    }
}

impl MatrixElement {
    /// The spelling in names of intrinsics and instructions.
    pub const fn name(self) -> &'static str {
        [
            "f64", "f32", "xf32", "f16", "bf16", "bf16", "fp8", "bf8", "f8f6f4", "i32", "i8",
            "iu8", "iu4",
        ][self as usize]
    }

    fn named(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|element| element.name() == name)
    }
}

/// An M x K matrix of `a` times a K x N matrix of `b`, added to an M x N matrix of `result`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct MatrixOp {
    pub family: MatrixFamily,
    pub result: MatrixElement,
    pub a: MatrixElement,
    pub b: MatrixElement,
    pub m: u8,
    pub n: u8,
    pub k: u8,
    /// A 16-bit WMMA that keeps the other half of each accumulator register.
    pub tied: bool,
}

impl MatrixOp {
    /// Reads what follows `llvm.amdgcn.`, such as `mfma.f32.16x16x16f16`. Type suffixes are ignored.
    pub fn parse(name: &str) -> Option<Self> {
        let (family, rest) = [
            ("mfma.scale.", MatrixFamily::ScaledMfma),
            ("mfma.", MatrixFamily::Mfma),
            ("smfmac.", MatrixFamily::SparseMfma),
            ("wmma.", MatrixFamily::Wmma),
            ("swmmac.", MatrixFamily::SparseWmma),
        ]
        .into_iter()
        .find_map(|(prefix, family)| Some((family, name.strip_prefix(prefix)?)))?;
        let mut words = rest.split('.');
        let result = MatrixElement::named(words.next()?)?;
        let mut shape = words.next()?.splitn(3, 'x');
        let (m, n) = (shape.next()?.parse().ok()?, shape.next()?.parse().ok()?);
        let last = shape.next()?;
        let (k, joined) = last.split_at(last.find(char::is_alphabetic).unwrap_or(last.len()));
        let mut a = MatrixElement::named(if joined.is_empty() { words.next()? } else { joined })?;
        let next = words.next();
        if next == Some("1k") {
            a = MatrixElement::Bf16Wide;
        }
        let mixed = matches!(a, MatrixElement::Fp8 | MatrixElement::Bf8);
        let b = if mixed { MatrixElement::named(next?)? } else { a };
        Some(Self { family, result, a, b, m, n, k: k.parse().ok()?, tied: next == Some("tied") })
    }

    pub const fn pack(self) -> u64 {
        let Self { family, result, a, b, m, n, k, tied } = self;
        u64::from_le_bytes([family as u8, result as u8, a as u8, b as u8, m, n, k, tied as u8])
    }

    pub const fn unpack(bits: u64) -> Self {
        let [family, result, a, b, m, n, k, tied] = bits.to_le_bytes();
        Self {
            family: MatrixFamily::ALL[family as usize],
            result: MatrixElement::ALL[result as usize],
            a: MatrixElement::ALL[a as usize],
            b: MatrixElement::ALL[b as usize],
            m,
            n,
            k,
            tied: tied != 0,
        }
    }
}
