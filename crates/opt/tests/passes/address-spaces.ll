@tile = internal addrspace(3) global [64 x i32] poison

define amdgpu_kernel void @through_a_loop(ptr %start, ptr %end) {
entry:
  br label %loop
loop:
  %p = phi ptr [ %start, %entry ], [ %next, %loop ]
  store i32 0, ptr %p
  %next = getelementptr i32, ptr %p, i64 1
  %more = icmp ne ptr %next, %end
  br i1 %more, label %loop, label %done
done:
  ret void
}
; 1: ptr addrspace(1) = phi
; 0: addrspacecast

define amdgpu_kernel void @two_spaces_stay_flat(ptr %global, i1 %c) {
  %local = addrspacecast ptr addrspace(3) @tile to ptr
  %p = select i1 %c, ptr %global, ptr %local
  store i32 0, ptr %p
  ret void
}
; 1: ptr = select
; 2: ptr = addrspacecast

define void @only_kernel_arguments_are_global(ptr %p) {
  store i32 0, ptr %p
  ret void
}
; 0: addrspace
