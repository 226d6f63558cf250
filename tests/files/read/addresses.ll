; Typed pointers, no triple and loose intrinsic names, as tinygrad writes them.
; test: ir
@lds = internal unnamed_addr addrspace(3) global [4 x float] undef, align 16
define amdgpu_kernel void @typed(float* noalias align 32 %data) #0
{
  %slot = alloca [2 x float]
  %shared = addrspacecast [4 x float] addrspace(3)* @lds to [4 x float]*
  %id = tail call i32 @llvm.amdgcn.workitem.id.x(); a comment with a } in it
  %at = getelementptr inbounds float, float* %data, i32 %id
  %wide = load <2 x float>, <2 x float>* %at
  %low = extractelement <2 x float> %wide, i32 0
  %power = call float @llvm.exp2.float(float %low)
  store float %power, float* %slot
  store float 0xFFF0000000000000, float* %shared
  ret void
}
attributes #0 = { "amdgpu-flat-work-group-size"="1,32" }
; expect:
; internal global @lds: addrspace(3), 16 bytes, align 16
;
; kernel @typed(%arg0: ptr noalias) {
; b0:
;   %1: ptr addrspace(5) = alloca 8 bytes, align 4
;   %2: ptr = addrspacecast %1
;   %4: ptr = addrspacecast @lds
;   %5: i32 = amdgcn.workitem.id.x
;   %6: ptr = ptradd nsw inbounds %arg0, %5 x 4
;   %7: <2 x float> = load %6, align 8
;   %9: float = extract %7, 0
;   %10: float = exp2 %9
;   store %2, %10, align 4
;   store %4, -inf, align 4
;   return
; }
; ---
; Constant indices fold. They move past a variable one only where that keeps every promise.
; test: ir
%pair = type { i8, <3 x i16>, [4 x double] }
%packed = type <{ i8, i64 }>
define void @fields(ptr %base, i32 %i) {
  %a = getelementptr %pair, ptr %base, i64 1, i32 2, i32 %i
  %b = getelementptr inbounds %pair, ptr %base, i64 1, i32 2, i32 %i
  %c = getelementptr inbounds nuw %pair, ptr %base, i32 %i, i32 1, i32 2
  %d = getelementptr %packed, ptr %base, i8 -1, i32 1
  %e = getelementptr i32, ptr %base, <2 x i32> <i32 1, i32 3>
  ret void
}
; expect:
; function @fields(%arg0: ptr, %arg1: i32) {
; b0:
;   %4: ptr = ptradd %arg0, %arg1 x 8
;   %6: ptr = ptradd %4, 64
;   %7: ptr = ptradd nsw inbounds %arg0, 64
;   %8: ptr = ptradd nsw inbounds %7, %arg1 x 8
;   %10: ptr = ptradd nuw nsw inbounds %arg0, %arg1 x 48
;   %12: ptr = ptradd nuw nsw inbounds %10, 12
;   %15: ptr = ptradd %arg0, -8
;   %18: <2 x ptr> = vector %arg0, %arg0
;   %19: <2 x ptr> = ptradd %18, <1, 3> x 4
;   return
; }
; ---
; Constant expressions become instructions in the entry block, once each.
; test: ir
@table = addrspace(4) constant { i16, [2 x ptr], <4 x i2> } {
  i16 -2, [2 x ptr] [ptr @second, ptr getelementptr (i8, ptr addrspacecast (ptr addrspace(4) @table to ptr), i64 8)],
  <4 x i2> <i2 1, i2 0, i2 -1, i2 1> }
@text = private addrspace(4) constant [4 x i8] c"a\5C\0A\00"
@second = alias i64 (i1), ptr @first
define i64 @first(i1 %flag) {
  br i1 %flag, label %then, label %join
then:
  br label %join
join:
  %x = phi i64 [ ptrtoint (ptr addrspace(4) getelementptr (i8, ptr addrspace(4) @text, i64 1) to i64), %then ], [ 0, %0 ]
  %y = add i64 %x, ptrtoint (ptr addrspace(4) getelementptr (i8, ptr addrspace(4) @text, i64 1) to i64)
  ret i64 %y
}
; expect:
; constant @table: addrspace(4), 32 bytes, align 8 = fe ff 00 00 00 00 00 00 00 00 00 00 00 00 00 00 00 00 00 00 00 00 00 00 71, [8] = @first+0, [16] = @table+8
; internal constant @text: addrspace(4), 4 bytes, align 1 = 61 5c 0a
;
; function @first(%arg0: i1) -> i64 {
; b0:
;   %5: ptr addrspace(4) = ptradd @text, 1
;   %6: i64 = bitcast %5
;   branch %arg0 -> b1, b2
; b1: ; from b0
;   jump -> b2
; b2: ; from b0, b1
;   %8: i64 = phi b0: 0, b1: %6
;   %9: i64 = add %8, %6
;   return %9
; }
