; Six samples with explicit gradients: more fetches than a clause holds. LLVM has no such intrinsic.
target triple = "r600"

define amdgpu_ps void @gradients(<4 x float> inreg %place, <4 x float> inreg %colour) {
  %s0 = call <4 x float> @llvm.r600.txd(<4 x float> %place, <4 x float> <float 0.125, float 0.0, float 0.0, float 0.0>, <4 x float> zeroinitializer, i32 0, i32 0, i32 0, i32 1, i32 0, i32 1, i32 1, i32 1, i32 1)
  %s1 = call <4 x float> @llvm.r600.txd(<4 x float> %place, <4 x float> <float 0.25, float 0.0, float 0.0, float 0.0>, <4 x float> zeroinitializer, i32 0, i32 0, i32 0, i32 1, i32 1, i32 1, i32 1, i32 1, i32 1)
  %s2 = call <4 x float> @llvm.r600.txd(<4 x float> %place, <4 x float> <float 0.5, float 0.0, float 0.0, float 0.0>, <4 x float> zeroinitializer, i32 0, i32 0, i32 0, i32 1, i32 2, i32 1, i32 1, i32 1, i32 1)
  %s3 = call <4 x float> @llvm.r600.txd(<4 x float> %place, <4 x float> <float 1.0, float 0.0, float 0.0, float 0.0>, <4 x float> zeroinitializer, i32 0, i32 0, i32 0, i32 1, i32 3, i32 1, i32 1, i32 1, i32 1)
  %s4 = call <4 x float> @llvm.r600.txd(<4 x float> %place, <4 x float> <float 0.125, float 0.0, float 0.0, float 0.0>, <4 x float> zeroinitializer, i32 0, i32 0, i32 0, i32 1, i32 4, i32 1, i32 1, i32 1, i32 1)
  %s5 = call <4 x float> @llvm.r600.txd(<4 x float> %place, <4 x float> <float 1.0, float 0.0, float 0.0, float 0.0>, <4 x float> zeroinitializer, i32 0, i32 0, i32 0, i32 1, i32 5, i32 1, i32 1, i32 1, i32 1)
  call void @llvm.r600.store.swizzle(<4 x float> %s0, i32 0, i32 0)
  call void @llvm.r600.store.swizzle(<4 x float> %s1, i32 1, i32 0)
  call void @llvm.r600.store.swizzle(<4 x float> %s2, i32 2, i32 0)
  call void @llvm.r600.store.swizzle(<4 x float> %s3, i32 3, i32 0)
  call void @llvm.r600.store.swizzle(<4 x float> %s4, i32 4, i32 0)
  call void @llvm.r600.store.swizzle(<4 x float> %s5, i32 5, i32 0)
  ret void
}
