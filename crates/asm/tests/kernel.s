	.amdgcn_target "amdgcn-amd-amdhsa--gfx1100"
	.text
	.globl count
	.type count,@function
	.p2align 8
count:
	s_getpc_b64 s[2:3]
	s_add_u32 s2, s2, table@rel32@lo+4
	s_addc_u32 s3, s3, table@rel32@hi+12
.Lloop:
	v_cmp_lt_u32 vcc, v0, v1
	s_cbranch_vccnz .Lloop
	.long 0xffffffff
	s_endpgm
.Lend:
	.size count, .Lend - count

	.rodata
	.amdhsa_kernel count
		.amdhsa_wavefront_size32 0
		.amdhsa_next_free_vgpr registers
		.amdhsa_next_free_sgpr .amdgcn.next_free_sgpr
	.end_amdhsa_kernel
table:
	.byte 1, 2, 3, 4, 5
	.data
"odd name":
	.quad table + 4
	registers = 9

	.amdgpu_metadata
---
amdhsa.version: [1, 2]
amdhsa.printf: ["1:0:a\x3b b"]
amdhsa.kernels:
  - { .name: count, .symbol: count.kd, .uses_dynamic_stack: false, .args: [{ .name: 12, .size: 0x8 }] }
...
	.end_amdgpu_metadata
