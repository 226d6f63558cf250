; On gfx8, a flat access that lands in LDS must be aligned to its whole size.
; test: interpret
; test: run gfx803 gfx900
; launch: {"groups": [1, 1, 1], "group_size": [1, 1, 1], "args": [
; launch:   {"buffer": {"dtype": "int32", "count": 4}, "expect": {"dtype": "int32", "values": [1, 2, 3, 4]}},
; launch:   {"i32": 1}]}
@lds = internal addrspace(3) global [8 x i32] poison, align 16

define amdgpu_kernel void @k(ptr addrspace(1) %out, i32 %one) {
  %in_lds = icmp eq i32 %one, 1
  %global = addrspacecast ptr addrspace(1) %out to ptr
  %base = select i1 %in_lds, ptr addrspacecast (ptr addrspace(3) @lds to ptr), ptr %global
  %flat = getelementptr i32, ptr %base, i32 %one
  store <4 x i32> <i32 1, i32 2, i32 3, i32 4>, ptr %flat, align 4
  %back = load volatile <4 x i32>, ptr %flat, align 4
  store <4 x i32> %back, ptr addrspace(1) %out
  ret void
}
