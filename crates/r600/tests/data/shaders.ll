; Shaders in the subset that LLVM compiles too. Inputs: T0 holds coordinates, and T1 a colour.
target triple = "r600"

; A texel times the colour, plus a constant.
define amdgpu_ps void @tint(<4 x float> inreg %place, <4 x float> inreg %colour) {
  %texel = call <4 x float> @llvm.r600.tex(<4 x float> %place, i32 0, i32 0, i32 0, i32 1, i32 0, i32 1, i32 1, i32 1, i32 1)
  %ambient = load <4 x float>, ptr addrspace(8) inttoptr (i32 16 to ptr addrspace(8))
  %lit = fmul <4 x float> %texel, %colour
  %pixel = fadd <4 x float> %lit, %ambient
  call void @llvm.r600.store.swizzle(<4 x float> %pixel, i32 0, i32 0)
  ret void
}

; A read that depends on another, with its channels exchanged and an offset of one texel.
define amdgpu_ps void @dependent(<4 x float> inreg %place, <4 x float> inreg %colour) {
  %first = call <4 x float> @llvm.r600.tex(<4 x float> %place, i32 0, i32 0, i32 0, i32 1, i32 0, i32 1, i32 1, i32 1, i32 1)
  %moved = shufflevector <4 x float> %first, <4 x float> zeroinitializer, <4 x i32> <i32 2, i32 0, i32 4, i32 4>
  %second = call <4 x float> @llvm.r600.tex(<4 x float> %moved, i32 2, i32 0, i32 0, i32 1, i32 0, i32 1, i32 1, i32 1, i32 1)
  %shadow = call <4 x float> @llvm.r600.texc(<4 x float> %colour, i32 0, i32 0, i32 0, i32 1, i32 0, i32 1, i32 1, i32 1, i32 1)
  call void @llvm.r600.store.swizzle(<4 x float> %second, i32 0, i32 0)
  call void @llvm.r600.store.swizzle(<4 x float> %shadow, i32 1, i32 0)
  ret void
}

; Kills the pixels whose texel, weighted by the colour, is under a half.
define amdgpu_ps void @cutout(<4 x float> inreg %place, <4 x float> inreg %colour) {
  %texel = call <4 x float> @llvm.r600.tex(<4 x float> %place, i32 0, i32 0, i32 0, i32 1, i32 0, i32 1, i32 1, i32 1, i32 1)
  %weight = call float @llvm.r600.dot4(<4 x float> %texel, <4 x float> %colour)
  %margin = fsub float %weight, 0.5
  call void @llvm.r600.kill(float %margin)
  %pixel = insertelement <4 x float> <float 0.0, float 0.0, float 0.0, float 1.0>, float %weight, i32 1
  call void @llvm.r600.store.swizzle(<4 x float> %pixel, i32 0, i32 0)
  ret void
}

; Picks a face of a cube, and samples at the place on it.
define amdgpu_ps void @sky(<4 x float> inreg %place, <4 x float> inreg %colour) {
  %direction = fsub <4 x float> %colour, splat (float 0.5)
  %face = call <4 x float> @llvm.r600.cube(<4 x float> %direction)
  %texel = call <4 x float> @llvm.r600.tex(<4 x float> %face, i32 0, i32 0, i32 0, i32 1, i32 0, i32 1, i32 1, i32 1, i32 1)
  call void @llvm.r600.store.swizzle(<4 x float> %face, i32 0, i32 0)
  call void @llvm.r600.store.swizzle(<4 x float> %texel, i32 1, i32 0)
  ret void
}

; A position that is scaled by the row of constants that the colour picks.
define amdgpu_vs void @skin(<4 x float> inreg %place, <4 x float> inreg %colour) {
  %red = extractelement <4 x float> %colour, i32 0
  %scaled = fmul float %red, 2.0
  %row = fptosi float %scaled to i32
  %address = getelementptr <4 x float>, ptr addrspace(8) null, i32 %row
  %scale = load <4 x float>, ptr addrspace(8) %address
  %position = fmul <4 x float> %place, %scale
  call void @llvm.r600.store.swizzle(<4 x float> %position, i32 60, i32 1)
  call void @llvm.r600.store.swizzle(<4 x float> %colour, i32 0, i32 2)
  ret void
}
