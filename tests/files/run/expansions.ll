; The generic intrinsics that the reader expands into plain operations.
; test: interpret
; test: run
; launch: {"groups": [1, 1, 1], "group_size": [1, 1, 1], "args": [
; launch:   {"buffer": {"dtype": "int32", "count": 17}, "expect": {"dtype": "int32", "values":
; launch:     [1, 0, 0, 1, -1, 1, 127, 200, -108, -125, 32, -3, -2, 2, -5, 20, 23]}},
; launch:   {"buffer": {"dtype": "int32", "values": [10, 20]}}, {"bytes": "64"}, {"i32": 3}, {"f32": -2.5}]}
define amdgpu_kernel void @k(ptr addrspace(1) %out, ptr addrspace(1) %in, i8 %hundred, i32 %three, float %x) {
  %p0 = call { i8, i1 } @llvm.sadd.with.overflow.i8(i8 %hundred, i8 28)
  %f0 = extractvalue { i8, i1 } %p0, 1
  %r0 = zext i1 %f0 to i32
  call void @put(ptr addrspace(1) %out, i32 0, i32 %r0)
  %p1 = call { i8, i1 } @llvm.ssub.with.overflow.i8(i8 -28, i8 %hundred)
  %f1 = extractvalue { i8, i1 } %p1, 1
  %r1 = zext i1 %f1 to i32
  call void @put(ptr addrspace(1) %out, i32 1, i32 %r1)
  %p2 = call { i8, i1 } @llvm.smul.with.overflow.i8(i8 %hundred, i8 -1)
  %f2 = extractvalue { i8, i1 } %p2, 1
  %r2 = zext i1 %f2 to i32
  call void @put(ptr addrspace(1) %out, i32 2, i32 %r2)
  %p3 = call { i8, i1 } @llvm.umul.with.overflow.i8(i8 %hundred, i8 3)
  %f3 = extractvalue { i8, i1 } %p3, 1
  %r3 = zext i1 %f3 to i32
  call void @put(ptr addrspace(1) %out, i32 3, i32 %r3)
  %r4 = call i32 @llvm.scmp.i32.i8(i8 -1, i8 %hundred)
  call void @put(ptr addrspace(1) %out, i32 4, i32 %r4)
  %r5 = call i32 @llvm.ucmp.i32.i8(i8 -1, i8 %hundred)
  call void @put(ptr addrspace(1) %out, i32 5, i32 %r5)
  %s6 = call i8 @llvm.sshl.sat.i8(i8 %hundred, i8 1)
  %r6 = sext i8 %s6 to i32
  call void @put(ptr addrspace(1) %out, i32 6, i32 %r6)
  %s7 = call i8 @llvm.ushl.sat.i8(i8 %hundred, i8 1)
  %r7 = zext i8 %s7 to i32
  call void @put(ptr addrspace(1) %out, i32 7, i32 %r7)
  %v8 = insertelement <3 x i32> <i32 4, i32 -9, i32 0>, i32 %three, i32 2
  %r8 = call i32 @llvm.vector.reduce.mul.v3i32(<3 x i32> %v8)
  call void @put(ptr addrspace(1) %out, i32 8, i32 %r8)
  %f9 = call float @llvm.powi.f32.i32(float %x, i32 %three)
  %g9 = fmul float %f9, 8.0
  %r9 = fptosi float %g9 to i32
  call void @put(ptr addrspace(1) %out, i32 9, i32 %r9)
  %f10 = call float @llvm.powi.f32.i32(float 0.5, i32 -5)
  %r10 = fptosi float %f10 to i32
  call void @put(ptr addrspace(1) %out, i32 10, i32 %r10)
  %r11 = call i32 @llvm.lround.i32.f32(float %x)
  call void @put(ptr addrspace(1) %out, i32 11, i32 %r11)
  %r12 = call i32 @llvm.lrint.i32.f32(float %x)
  call void @put(ptr addrspace(1) %out, i32 12, i32 %r12)
  %p13 = call { float, i32 } @llvm.frexp.f32.i32(float %x)
  %r13 = extractvalue { float, i32 } %p13, 1
  call void @put(ptr addrspace(1) %out, i32 13, i32 %r13)
  %p14 = call { float, float } @llvm.modf.f32(float %x)
  %f14 = extractvalue { float, float } %p14, 0
  %g14 = fmul float %f14, 10.0
  %r14 = fptosi float %g14 to i32
  call void @put(ptr addrspace(1) %out, i32 14, i32 %r14)
  %odd = getelementptr i8, ptr addrspace(1) %in, i32 7
  %even = call ptr addrspace(1) @llvm.ptrmask.p1.i64(ptr addrspace(1) %odd, i64 -4)
  %r15 = load i32, ptr addrspace(1) %even
  call void @put(ptr addrspace(1) %out, i32 15, i32 %r15)
  %on = icmp eq i32 %three, 3
  %mask = insertelement <4 x i1> zeroinitializer, i1 %on, i32 1
  %v16 = call <4 x i32> @llvm.masked.load.v4i32.p1(ptr addrspace(1) align 4 %in, <4 x i1> %mask, <4 x i32> splat (i32 1))
  %r16 = call i32 @llvm.vector.reduce.add.v4i32(<4 x i32> %v16)
  call void @put(ptr addrspace(1) %out, i32 16, i32 %r16)
  ret void
}

define internal void @put(ptr addrspace(1) %out, i32 %index, i32 %value) {
  %at = getelementptr i32, ptr addrspace(1) %out, i32 %index
  store i32 %value, ptr addrspace(1) %at
  ret void
}
