@tile = internal addrspace(3) global [4096 x i32] poison, align 16

define amdgpu_kernel void @neighbours_merge(ptr noalias align 16 %out, ptr noalias align 16 %in) {
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %group = call i32 @llvm.amdgcn.workgroup.id.x()
  %start = shl i32 %group, 11
  %own = shl i32 %id, 1
  %first = add nsw i32 %start, %own
  %second = add nsw i32 %first, 1
  %p = getelementptr float, ptr %in, i32 %first
  %q = getelementptr float, ptr %in, i32 %second
  %r = getelementptr float, ptr %out, i32 %first
  %s = getelementptr float, ptr %out, i32 %second
  %x = load float, ptr %p
  store float %x, ptr %s
  %y = load float, ptr %q
  store float %y, ptr %r
  ret void
}
; 1: <2 x float> = load*align 8
; 1: store
; 2: ptradd unsigned

define amdgpu_kernel void @an_index_that_may_wrap_stays_whole(ptr %p, i32 %i) {
  %next = add i32 %i, 1
  %a = getelementptr i32, ptr %p, i32 %i
  %b = getelementptr i32, ptr %p, i32 %next
  store i32 1, ptr %a
  store i32 2, ptr %b
  ret void
}
; 2: store

define amdgpu_kernel void @an_alias_between_prevents_merging(ptr %p, ptr %q) {
  %high = getelementptr i32, ptr %p, i32 1
  store i32 1, ptr %p
  store i32 2, ptr %q
  store i32 3, ptr %high
  ret void
}
; 3: store

define amdgpu_kernel void @guarded_load(ptr noalias %out, ptr noalias %in, i32 %n) {
entry:
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %inside = icmp slt i32 %id, %n
  br i1 %inside, label %read, label %done
read:
  %p = getelementptr float, ptr %in, i32 %id
  %x = load float, ptr %p
  br label %done
done:
  %y = phi float [ %x, %read ], [ 0.0, %entry ]
  store float %y, ptr %out
  ret void
}
; 0: branch
; 1: raw.buffer.load
; 1: select

define amdgpu_kernel void @swizzles_share_a_base() "amdgpu-flat-work-group-size"="1,64" {
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %a = xor i32 %id, 5
  %b = xor i32 %id, 1029
  %p = getelementptr i32, ptr addrspace(3) @tile, i32 %a
  %q = getelementptr i32, ptr addrspace(3) @tile, i32 %b
  store i32 1, ptr addrspace(3) %p
  store i32 2, ptr addrspace(3) %q
  ret void
}
; 1: xor
; 1: ptradd*, 4096

define amdgpu_kernel void @a_far_base_is_made_where_it_is_needed(ptr %p, i1 %c) {
entry:
  br i1 %c, label %write, label %done
write:
  %far = getelementptr i8, ptr %p, i64 65540
  store i32 1, ptr %far
  br label %done
done:
  ret void
}
; 0: [b0]*ptradd
; 2: [b1]*ptradd
