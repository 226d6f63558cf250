; Version 4 cannot ask the runtime for a stack, so recursion gets one of a fixed size.
; test: listing --mcpu=gfx942 --code-object-version=4
; has: .amdhsa_private_segment_fixed_size 164
; lacks: .amdhsa_uses_dynamic_stack 1
define internal void @count(ptr addrspace(1) %out, i32 %n) noinline {
  %is_last = icmp eq i32 %n, 0
  br i1 %is_last, label %done, label %deeper
deeper:
  %less = sub i32 %n, 1
  call void @count(ptr addrspace(1) %out, i32 %less)
  store volatile i32 %less, ptr addrspace(1) %out
  br label %done
done:
  ret void
}

define amdgpu_kernel void @k(ptr addrspace(1) %out, i32 %n) {
  call void @count(ptr addrspace(1) %out, i32 %n)
  ret void
}
; ---
; The runtime passes a `printf` buffer only where the metadata lists one.
; test: listing --mcpu=gfx1100
; test: listing --mcpu=gfx1100 --code-object-version=4
; has: hidden_printf_buffer
; has: amdhsa.printf
; has: 1:1:4:%d
define amdgpu_kernel void @k(ptr addrspace(1) %out) {
  %hidden = call ptr addrspace(4) @llvm.amdgcn.implicitarg.ptr()
  store ptr addrspace(4) %hidden, ptr addrspace(1) %out
  ret void
}

!llvm.printf.fmts = !{!0}
!0 = !{!"1:1:4:%d"}
; ---
; OpenCL's opaque types, a buffer resource, and a kernel that the runtime runs at loading.
; test: listing --mcpu=gfx1100
; has: .value_kind: image
; has: .value_kind: sampler
; has: .is_pipe: true
; has: .value_kind: pipe
; has: .offset: 32
; has: .size: 16
; has: .kind: init
define amdgpu_kernel void @k(ptr addrspace(4) %image, ptr addrspace(4) %sampler, ptr addrspace(1) %pipe,
    ptr addrspace(8) %resource) "device-init" !kernel_arg_type !0 !kernel_arg_type_qual !1 {
  ret void
}

!0 = !{!"image2d_array_t", !"sampler_t", !"int", !"rsrc"}
!1 = !{!"", !"", !"pipe", !""}
; ---
; Attributes that only the runtime and the hardware act on.
; test: listing --mcpu=gfx1030
; has: .amdhsa_group_segment_fixed_size 1028
; has: .amdhsa_kernarg_size 96
; has: .amdhsa_dx10_clamp 0
; has: .amdhsa_ieee_mode 0
; has: .amdhsa_workgroup_processor_mode 0
; has: .offset: 16
; has: .size: 32
; has: .value_kind: by_value
; has: hidden_global_offset_x
; lacks: hidden_global_offset_y
; has: .max_num_workgroups_x: 7
; lacks: .max_num_workgroups_y
; has: .max_num_workgroups_z: 1
; has: .vec_type_hint: ushort4
@own = addrspace(3) global i32 poison

define amdgpu_kernel void @k(ptr addrspace(1) %out, ptr addrspace(7) %fat) #0 !vec_type_hint !0 {
  %hidden = call ptr addrspace(4) @llvm.amdgcn.implicitarg.ptr()
  store ptr addrspace(4) %hidden, ptr addrspace(1) %out
  store volatile i32 1, ptr addrspace(3) @own
  ret void
}

attributes #0 = { "amdgpu-ieee"="false" "amdgpu-dx10-clamp"="false" "amdgpu-lds-size"="1024"
  "amdgpu-implicitarg-num-bytes"="48" "amdgpu-max-num-workgroups"="7,4294967295,1"
  "target-features"="+cumode,+tgsplit,+dl-insts" }
!0 = !{<4 x i16> poison, i32 0}
; ---
; A library function takes the denormal mode of its kernels, under which the scaled division is wrong.
; test: listing --mcpu=gfx1100
; has: v_frexp_mant_f32
; lacks: v_div_scale_f32
define internal float @divide(float %a, float %b) noinline "denormal-fp-math"="dynamic,dynamic" {
  %quotient = fdiv float %a, %b
  ret float %quotient
}

define amdgpu_kernel void @k(ptr addrspace(1) %out, float %a, float %b) "denormal-fp-math-f32"="preserve-sign" {
  %quotient = call float @divide(float %a, float %b)
  store float %quotient, ptr addrspace(1) %out
  ret void
}
