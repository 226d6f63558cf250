; A chain of insertions and shuffles is one instruction, and each lane is extracted once.
; test: ir
define <4 x float> @lanes(<2 x float> %v, float %s, <1 x float> %one) {
  %a = insertelement <4 x float> poison, float %s, i64 0
  %x = extractelement <2 x float> %v, i32 1
  %again = extractelement <2 x float> %v, i32 1
  %b = insertelement <4 x float> %a, float %again, i64 1
  %only = extractelement <1 x float> %one, i32 0
  %c = insertelement <4 x float> %b, float %only, i64 2
  %d = shufflevector <4 x float> %c, <4 x float> splat (float 2.5), <4 x i32> <i32 2, i32 1, i32 poison, i32 7>
  ret <4 x float> %d
}
; expect:
; function @lanes(%arg0: <2 x float>, %arg1: float, %arg2: float) -> <4 x float> {
; b0:
;   %7: float = extract %arg0, 1
;   %13: <4 x float> = vector %arg2, %7, undef, 2.5
;   return %13
; }
; ---
; Aggregates are their members; a kernel takes one by reference.
; test: ir
%outer = type { i32, [2 x half] }
define amdgpu_kernel void @kernel(%outer %value, ptr addrspace(1) %out) {
  %changed = call %outer @swap(%outer %value)
  store %outer %changed, ptr addrspace(1) %out, align 8
  ret void
}
define internal %outer @swap(%outer %value) {
  %first = extractvalue %outer %value, 1, 0
  %result = insertvalue %outer %value, half %first, 1, 1
  ret %outer %result
}
define internal void @never_read() {
  this is not looked at
}
; expect:
; kernel @kernel(%arg0: ptr addrspace(4) byref(8), %arg1: ptr addrspace(1)) {
; b0:
;   %1: i32 = load %arg0, align 4, invariant
;   %3: ptr addrspace(4) = ptradd inbounds %arg0, 4
;   %4: half = load %3, align 4, invariant
;   %6: ptr addrspace(4) = ptradd inbounds %arg0, 6
;   %7: half = load %6, align 2, invariant
;   %10: tuple = call @swap, %1, %4, %7
;   %11: i32 = result %10, 0
;   %12: half = result %10, 1
;   %13: half = result %10, 2
;   store %arg1, %11, align 8
;   %15: ptr addrspace(1) = ptradd inbounds %arg1, 4
;   store %15, %12, align 4
;   %17: ptr addrspace(1) = ptradd inbounds %arg1, 6
;   store %17, %13, align 2
;   return
; }
;
; internal function @swap(%arg0: i32, %arg1: half, %arg2: half) -> i32, half, half {
; b0:
;   return %arg0, %arg1, %arg1
; }
; ---
; Blocks come in any order. Phis follow the predecessors, and unreachable code is dropped.
; test: ir
define i32 @order(i32) {
  switch i32 %0, label %late [ i32 1, label %"the end"  i32 2, label %"the end" ]
early:
  %sum = add i32 %value, 1
  br label %"the end"
dead:
  %itself = add i32 %itself, 1
  br label %"the end"
late:
  %value = mul i32 %0, 3
  br label %early
"the end":
  %result = phi i32 [ %itself, %dead ], [ %sum, %early ], [ 7, %1 ], [ 7, %1 ]
  ret i32 %result
}
; expect:
; function @order(%arg0: i32) -> i32 {
; b0:
;   switch %arg0, 1, 2 -> b3, b4, b4
; b1: ; from b3
;   %5: i32 = add %11, 1
;   jump -> b4
; b3: ; from b0
;   %11: i32 = mul %arg0, 3
;   jump -> b1
; b4: ; from b0, b0, b1
;   %14: i32 = phi b0: 7, b0: 7, b1: %5
;   return %14
; }
; ---
; The syntax after LLVM 22, and the metadata that matters.
; test: ir
target triple = "amdgpu9.42-amd-amdhsa"
define float @newer(ptr addrspace(1) captures(none) %p, float nofpclass(nan) %x) denormal_fpenv(float: preservesign) {
entry:
  br label %loop
loop:
  %a = load float, ptr addrspace(1) %p, align 4, !invariant.load !{}, !unknown !0
    #dbg_value(float %a, !0, !DIExpression(), !0)
  %b = fdiv arcp float %a, f0x3FB8AA3B, !fpmath !0
  %c = fcmp olt float %b, -inf
  %d = select i1 %c, float +qnan, float %x
  call void @llvm.assume(i1 true) [ "align"(ptr addrspace(1) %p, i64 4) ]
  %pair = cmpxchg weak ptr addrspace(1) %p, i32 0, i32 1 syncscope("agent-one-as") release acquire
  %swapped = extractvalue { i32, i1 } %pair, 1
  fence syncscope("workgroup") release, !mmra !3
  br i1 %swapped, label %loop, label %done, !llvm.loop !1
done:
  ret float %d
}
!0 = !{float 2.5}
!1 = distinct !{!1, !2}
!2 = !{!"llvm.loop.unroll.count", i32 4}
!3 = !{!"amdgpu-synchronize-as", !"local"}
; expect:
; function @newer(%arg0: ptr addrspace(1), %arg1: float) -> float {
; b0:
;   jump -> b1
; b1: ; from b0, b1
;   %3: float = load %arg0, align 4, invariant
;   %5: float = fdiv arcp %3, 1.442695, 2.5 ulp
;   %7: i1 = fcmp olt %5, -inf
;   %9: float = select %7, nan(0x7fc00000), %arg1
;   %12: i32 = compareswap %arg0, 0, 1, align 4, acquirerelease agent, one address space
;   %13: i1 = icmp eq %12, 0
;   fence release workgroup, local only
;   branch %13 -> b1, b2, unroll 4
; b2: ; from b1
;   return %9
; }
