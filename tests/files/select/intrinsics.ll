; A buffer compare-and-swap returns the old value, and each lane may have its own resource.
; test: run gfx900 gfx942
; launch: {"groups": [1, 1, 1], "group_size": [2, 1, 1], "args": [
; launch:   {"buffer": {"dtype": "int32", "count": 2}, "expect": {"dtype": "int32", "values": [5, 6]}},
; launch:   {"buffer": {"dtype": "int32", "values": [5, 6]}, "expect": {"dtype": "int32", "values": [9, 6]}}]}
define amdgpu_kernel void @k(ptr addrspace(1) %out, ptr addrspace(1) %cells) {
  %t = call i32 @llvm.amdgcn.workitem.id.x()
  %cell = getelementptr i32, ptr addrspace(1) %cells, i32 %t
  %resource = call ptr addrspace(8) @llvm.amdgcn.make.buffer.rsrc.p8.p1(ptr addrspace(1) %cell, i16 0, i64 4, i32 159744)
  %old = call i32 @llvm.amdgcn.raw.ptr.buffer.atomic.cmpswap.i32(i32 9, i32 5, ptr addrspace(8) %resource, i32 0, i32 0, i32 0)
  %at = getelementptr i32, ptr addrspace(1) %out, i32 %t
  store i32 %old, ptr addrspace(1) %at
  ret void
}
; ---
; Inline assembly may branch to its own labels, and a 24-bit product may have 64 bits.
; test: run
; launch: {"groups": [1, 1, 1], "group_size": [1, 1, 1], "args": [
; launch:   {"buffer": {"dtype": "int64", "count": 1}, "expect": {"dtype": "int64", "values": [-25000000000000]}},
; launch:   {"i32": 5000000}]}
define amdgpu_kernel void @k(ptr addrspace(1) %out, i32 %n) {
  %x = call i32 asm "s_cmp_eq_u32 $1, 0\0As_cbranch_scc0 L${:uid}\0As_trap 2\0AL${:uid}: v_mov_b32 $0, $1", "=v,s,~{scc}"(i32 %n)
  %y = sub i32 0, %x
  %r = call i64 @llvm.amdgcn.mul.i24.i64(i32 %x, i32 %y)
  store i64 %r, ptr addrspace(1) %out
  ret void
}
; ---
; An accumulator that starts as a constant, which gfx908 needs in registers.
; test: run gfx908 gfx90a gfx942
; launch: {"groups": [1, 1, 1], "group_size": [64, 1, 1], "args": [
; launch:   {"buffer": {"dtype": "float32", "count": 4}, "expect": {"dtype": "float32", "values": [37, 37, 37, 37]}},
; launch:   {"f32": 3}]}
define amdgpu_kernel void @k(ptr addrspace(1) %out, float %a) {
  %r = call <4 x float> @llvm.amdgcn.mfma.f32.16x16x4f32(float %a, float %a, <4 x float> splat (float 1.0), i32 0, i32 0, i32 0)
  store <4 x float> %r, ptr addrspace(1) %out
  ret void
}
; ---
; The lane to read differs between iterations, though the value that names it never changes.
; test: run
; launch: {"groups": [1, 1, 1], "group_size": [4, 1, 1], "args": [
; launch:   {"buffer": {"dtype": "int32", "count": 4}, "expect": {"dtype": "int32", "values": [0, 10, 20, 30]}},
; launch:   {"i32": 4}]}
define amdgpu_kernel void @k(ptr addrspace(1) %out, i32 %n) {
entry:
  %t = call i32 @llvm.amdgcn.workitem.id.x()
  %tens = mul i32 %t, 10
  %lane = urem i32 %t, %n
  %at = getelementptr i32, ptr addrspace(1) %out, i32 %t
  br label %head
head:
  %i = phi i32 [ 0, %entry ], [ %next, %latch ]
  %is_turn = icmp eq i32 %t, %i
  br i1 %is_turn, label %read, label %latch
read:
  %own = call i32 @llvm.amdgcn.readlane.i32(i32 %tens, i32 %lane)
  store i32 %own, ptr addrspace(1) %at
  br label %latch
latch:
  %next = add i32 %i, 1
  %more = icmp ult i32 %next, %n
  br i1 %more, label %head, label %end
end:
  ret void
}
; ---
; An unaligned flat access, which for one lane lands in LDS.
; test: run
; launch: {"groups": [1, 1, 1], "group_size": [2, 1, 1], "args": [
; launch:   {"buffer": {"dtype": "int16", "count": 4}, "expect": {"dtype": "int16", "values": [0, 2, 1, 2]}}]}
@cells = internal addrspace(3) global [4 x i16] poison, align 4
define amdgpu_kernel void @k(ptr addrspace(1) %out) {
  %t = call i32 @llvm.amdgcn.workitem.id.x()
  %odd = trunc i32 %t to i1
  %global = addrspacecast ptr addrspace(1) %out to ptr
  %base = select i1 %odd, ptr addrspacecast (ptr addrspace(3) @cells to ptr), ptr %global
  %at = getelementptr i16, ptr %base, i32 1
  store volatile i32 65538, ptr %at, align 2
  %back = load volatile i32, ptr %at, align 2
  %low = trunc i32 %back to i16
  %last = getelementptr i16, ptr addrspace(1) %out, i32 3
  store i16 %low, ptr addrspace(1) %last
  ret void
}
