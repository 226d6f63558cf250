; In CU mode, an atomic that both releases and acquires finishes before what follows it, as in LLVM's code.
; test: listing --mcpu=gfx1030 --mattr=+cumode
; has: global_atomic_add
; has: s_waitcnt_vscnt
; has: global_store
define amdgpu_kernel void @k(ptr addrspace(1) %flag, ptr addrspace(1) %out) {
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %own = getelementptr i32, ptr addrspace(1) %flag, i32 %id
  %old = atomicrmw add ptr addrspace(1) %own, i32 1 syncscope("workgroup") acq_rel
  store i32 1, ptr addrspace(1) %out
  ret void
}
; ---
; No other workgroup sees LDS, so a wider scope asks nothing more of the caches.
; test: listing --mcpu=gfx942
; has: ds_add_u32
; lacks: buffer_wbl2
; lacks: buffer_inv
define amdgpu_kernel void @k(ptr addrspace(3) %counter) {
  %old = atomicrmw add ptr addrspace(3) %counter, i32 1 seq_cst
  ret void
}
; ---
; gfx12 keeps the hint of a volatile access.
; test: listing --mcpu=gfx1201
; has: th:TH_STORE_NT scope:SCOPE_SYS
define amdgpu_kernel void @k(ptr addrspace(1) %out) {
  store volatile i32 1, ptr addrspace(1) %out, !nontemporal !{i32 1}
  ret void
}
