//! Lets the lane loops use the host's wide vector instructions.
//!
//! Baseline x86-64 has no fused multiply-add and no shifts by lane, so a loop that needs them
//! stays scalar, or calls a library function for each lane.

/// Evaluates `$wide` in a function compiled for AVX2 and FMA if the host has them, and `$baseline`
/// otherwise. Closures in `$wide` are compiled for them too, with all that they inline.
#[cfg(target_arch = "x86_64")]
macro_rules! widest {
    (($($name:ident: $input:ty),*) -> $output:ty, $wide:expr, $baseline:expr) => {{
        #[target_feature(enable = "avx2,fma")]
        fn wide($($name: $input),*) -> $output {
            $wide
        }
        #[expect(unsafe_code, reason = "calls a function compiled for features just detected")]
        if std::arch::is_x86_feature_detected!("avx2") && std::arch::is_x86_feature_detected!("fma") {
            // SAFETY: `wide` is safe code, whose one requirement is the two features.
            unsafe { wide($($name),*) }
        } else {
            $baseline
        }
    }};
}

#[cfg(not(target_arch = "x86_64"))]
macro_rules! widest {
    (($($name:ident: $input:ty),*) -> $output:ty, $wide:expr, $baseline:expr) => {
        $wide
    };
}

pub(crate) use widest;
