.amdgcn_target "amdgcn-amd-amdhsa--gfx942:xnack-"
.text
.p2align 8
.globl first
.type first,@function
first:
  .rept 31
  v_rcp_f32 v1, v0
  v_mov_b32 v0, v1
  .endr
  s_endpgm

.p2align 8
.globl sum
.type sum,@function
sum:
  s_load_dwordx2 s[2:3], s[0:1], 0x0
  s_getpc_b64 s[4:5]
  s_add_u32 s4, s4, table@rel32@lo+4
  s_addc_u32 s5, s5, table@rel32@hi+12
  v_mov_b32 v1, 0
  s_mov_b32 s6, 0
.Lnext:
  v_mov_b32 v2, s6
  global_load_dword v3, v2, s[4:5]
  v_add_u32 v1, v1, v3
  s_add_u32 s6, s6, 4
  s_cmp_lt_u32 s6, 16
  s_cbranch_scc1 .Lnext
  v_mov_b32 v2, 0
  global_store_dword v2, v1, s[2:3]
  s_endpgm

.rodata
.irp kernel, first, sum
.p2align 6
.amdhsa_kernel \kernel
  .amdhsa_user_sgpr_kernarg_segment_ptr 1
  .amdhsa_kernarg_size 8
  .amdhsa_next_free_vgpr 4
  .amdhsa_next_free_sgpr 8
  .amdhsa_accum_offset 4
.end_amdhsa_kernel
.endr
table:
  .long 1, 20, 300, 4000

.amdgpu_metadata
---
amdhsa.version: [1, 2]
amdhsa.kernels:
  - .name: sum
    .symbol: sum.kd
    .args:
      - {.offset: 0, .size: 8, .value_kind: global_buffer, .address_space: global}
    .kernarg_segment_size: 8
    .kernarg_segment_align: 8
    .group_segment_fixed_size: 0
    .private_segment_fixed_size: 0
    .wavefront_size: 64
    .sgpr_count: 14
    .vgpr_count: 4
    .max_flat_workgroup_size: 64
...
.end_amdgpu_metadata
