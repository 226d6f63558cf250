@table = internal addrspace(4) constant [3 x i32] [i32 10, i32 20, i32 30]

define i32 @constant_global() {
  %p = getelementptr i32, ptr addrspace(4) @table, i32 2
  %x = load i32, ptr addrspace(4) %p
  ret i32 %x
}
; 1: return 30

define i32 @ranges_decide() "amdgpu-flat-work-group-size"="1,64" {
entry:
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %small = icmp ult i32 %id, 64
  br i1 %small, label %yes, label %done
yes:
  %quotient = sdiv i32 %id, 4
  %masked = and i32 %quotient, 255
  br label %done
done:
  %x = phi i32 [ %masked, %yes ], [ 7, %entry ]
  ret i32 %x
}
; 1: lshr *, 2$
; 0: and
; 0: branch

define i32 @stores_are_forwarded_past_others(ptr addrspace(1) noalias %p, ptr addrspace(1) %q, i32 %x) {
  store i32 %x, ptr addrspace(1) %p
  store i32 0, ptr addrspace(1) %q
  %y = load i32, ptr addrspace(1) %p
  ret i32 %y
}
; 1: return %arg2

define i32 @not_past_an_alias(ptr addrspace(1) %p, ptr addrspace(1) %q, i32 %x) {
  store i32 %x, ptr addrspace(1) %p
  store i32 0, ptr addrspace(1) %q
  %y = load i32, ptr addrspace(1) %p
  ret i32 %y
}
; 1: = load

define i32 @not_past_a_barrier(ptr addrspace(3) %p, i32 %x) {
  store i32 %x, ptr addrspace(3) %p
  call void @llvm.amdgcn.s.barrier()
  %y = load i32, ptr addrspace(3) %p
  ret i32 %y
}
; 1: = load

define float @floats_keep_their_meaning(float %x) {
  %a = fadd float %x, 0.0
  %b = fdiv float %a, 3.0
  %c = fdiv float %b, 4.0
  ret float %c
}
; 1: fadd
; 1: fdiv*3.0
; 1: fmul*0.25

define float @products_of_halves_fuse(half %a, half %b, float %sum) {
  %product = fmul contract half %a, %b
  %wide = fpext half %product to float
  %x = fadd contract float %sum, %wide
  ret float %x
}
; 1: float = fmul

define float @a_maximum_that_may_be_nan_stays(float %a, float %b) {
  %less = fcmp nsz olt float %a, %b
  %x = select i1 %less, float %b, float %a
  ret float %x
}
; 1: select

define i32 @ballots_stay_in_their_blocks(i1 %a, i1 %c) {
entry:
  %all = call i32 @llvm.amdgcn.ballot.i32(i1 %a)
  br i1 %c, label %some, label %done
some:
  %fewer = call i32 @llvm.amdgcn.ballot.i32(i1 %a)
  br label %done
done:
  %x = phi i32 [ %fewer, %some ], [ %all, %entry ]
  ret i32 %x
}
; 2: amdgcn.ballot
; 1: branch

define i64 @division_by_a_built_power_of_two(i64 %x, i32 %n) {
  %small = and i32 %n, 31
  %biased = add i32 %small, 127
  %bits = shl i32 %biased, 23
  %float = bitcast i32 %bits to float
  %power = fptoui float %float to i64
  %y = udiv i64 %x, %power
  ret i64 %y
}
; 1: lshr %arg0
; 0: udiv

define i1 @range_check(i32 %x) {
  %above = icmp slt i32 -1, %x
  %below = icmp slt i32 %x, 200
  %both = and i1 %below, %above
  ret i1 %both
}
; 1: icmp
; 1: icmp ult %arg0, 200

define i32 @rotation(i32 %x) {
  %up = shl i32 %x, 13
  %down = lshr i32 %x, 19
  %y = add i32 %down, %up
  ret i32 %y
}
; 1: %arg0, %arg0, 19
