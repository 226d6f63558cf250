; test: error --mcpu=gfx1100
define amdgpu_kernel void @k() {
  %x = frobnicate i32 1
  ret void
}
; expect:
; case:3: error: expected an instruction, found `frobnicate`
; ---
; test: error --mcpu=gfx1100
define amdgpu_kernel void @k() {
  %x = add i32 %missing, 1
  ret void
}
; expect:
; case:3: error: %missing is not defined
; ---
; test: error --mcpu=gfx1100
define amdgpu_kernel void @k(float %f) {
  %x = add i32 %f, 1
  ret void
}
; expect:
; case:3: error: %f is float, not i32
; ---
; test: error --mcpu=gfx1100
define amdgpu_kernel void @k() {
  %x = fadd i32 1, 2
  ret void
}
; expect:
; case:3: error: wrong types: fadd (i32, i32) -> i32
; ---
; test: error --mcpu=gfx1100
define amdgpu_kernel void @k() {
  %x = add i256 1, 2
  ret void
}
; expect:
; case:3: error: i256 is not supported: 1 to 128 bits are
; ---
; test: error --mcpu=gfx1100
define amdgpu_kernel void @k() {
  %x = fadd fp128 undef, undef
  ret void
}
; expect:
; case:3: error: the type fp128 is not supported
; ---
; test: error --mcpu=gfx1100
define amdgpu_kernel void @k() {
  %x = add i32 1, 2
  %x = add i32 1, 2
  ret void
}
; expect:
; case:4: error: this name is defined twice
; ---
; test: error --mcpu=gfx1100
define amdgpu_kernel void @k() {
  br label %nowhere
}
; expect:
; case:3: error: %nowhere is not defined
; ---
; test: error --mcpu=gfx1100
define amdgpu_kernel void @k() {
  %x = add i32 1, 2
}
; expect:
; case:4: error: the last block has no terminator
; ---
; test: error --mcpu=gfx1100
define amdgpu_kernel void @k(i1 %c) {
  br i1 %c, label %a, label %b
a:
  %x = add i32 1, 2
  br label %b
b:
  %y = add i32 %x, 1
  ret void
}
; expect:
; case:8: error: an argument is not defined on every path to this use: add (i32, i32) -> i32
; ---
; test: error --mcpu=gfx1100
define amdgpu_kernel void @k(i1 %c) {
  br i1 %c, label %a, label %b
a:
  br label %b
b:
  %y = phi i32 [ 1, %a ]
  ret void
}
; expect:
; case:7: error: a phi must name each predecessor of its block, and no other
; ---
; test: error --mcpu=gfx1100
define amdgpu_kernel void @k(i32 %x) {
  switch i32 %x, label %a [ i32 1, label %a i32 1, label %a ]
a:
  ret void
}
; expect:
; case:3: error: a case appears twice: switch (i32, i32, i32) -> void
; ---
; test: error --mcpu=gfx1100
define amdgpu_kernel void @k() {
  call void @llvm.amdgcn.no.such.thing()
  ret void
}
; expect:
; case:3: error: the intrinsic @llvm.amdgcn.no.such.thing is not supported
; ---
; test: error --mcpu=gfx1100
define amdgpu_kernel void @k(i32 %x) {
  call void @llvm.amdgcn.s.sleep(i32 %x)
  ret void
}
; expect:
; case:3: error: an argument that must be a constant is not one: amdgcn.s.sleep (i32) -> void
; ---
; test: error --mcpu=gfx1100
define amdgpu_kernel void @k() {
  %y = call float @llvm.fma.f32(float 1.0, float 2.0)
  ret void
}
; expect:
; case:3: error: @llvm.fma.f32: expected 3 arguments
; ---
; test: error --mcpu=gfx1100
define amdgpu_kernel void @k() {
  call void @elsewhere()
  ret void
}
declare void @elsewhere()
; expect:
; case:3: error: undefined symbol @elsewhere
; ---
; test: error --mcpu=gfx1100
define amdgpu_kernel void @k(i32 %n) {
  %p = alloca i32, i32 %n, addrspace(5)
  ret void
}
; expect:
; case:3: error: an alloca of a variable size is not supported
; ---
; test: error --mcpu=gfx1100
define amdgpu_kernel void @k() {
  br label %again
again:
  %p = alloca i32, addrspace(5)
  br label %again
}
; expect:
; case:5: error: an alloca in a loop is not supported
; ---
; test: error --mcpu=gfx1100
define amdgpu_kernel void @k(ptr %p) {
  %x = load atomic i32, ptr %p release, align 4
  ret void
}
; expect:
; case:3: error: the operation cannot have this memory ordering: load (ptr) -> i32
; ---
; test: error --mcpu=gfx1100
%loop = type { i32, %loop }
define amdgpu_kernel void @k() {
  %p = alloca %loop, addrspace(5)
  ret void
}
; expect:
; case:4: error: a type contains itself, or nests over 100 deep
; ---
; test: error --mcpu=gfx1100
@lds = addrspace(3) global i32 7
; expect:
; case:2: error: LDS cannot have an initial value
; ---
; test: error --mcpu=gfx1100
target triple = "x86_64-unknown-linux-gnu"
; expect:
; case:2: error: the module is for x86_64-unknown-linux-gnu, which is not an AMD GPU
; ---
; test: error --mcpu=gfx1100
define amdgpu_kernel i32 @k() {
  ret i32 0
}
; expect:
; case:2: error: @k: a kernel must return void
; ---
; test: error --mcpu=gfx1100
define void @k() {
  ret void
; expect:
; case:2: error: the function has no closing `}`
; ---
; test: error
define amdgpu_kernel void @k() {
  ret void
}
; expect:
; case: error: the input names no processor: choose one with --mcpu
; ---
; test: error --mcpu=gfx1100
target triple = "r600"
define amdgpu_kernel void @k() {
  ret void
}
; expect:
; case: error: the module is for R600, and gfx1100 is not of that family
; ---
; test: error --mcpu=gfx1100
@lds = addrspace(3) global i32 poison
define amdgpu_kernel void @k() {
  store i32 1, ptr @lds
  ret void
}
; expect:
; case:4: error: @lds is in address space 3, so is no ptr
; ---
; test: error --mcpu=gfx1100
define amdgpu_kernel void @k(ptr addrspace(3) %p) {
  call addrspace(3) void %p()
  ret void
}
; expect:
; case:3: error: a ptr addrspace(3) cannot be called
; ---
; test: error --mcpu=gfx1100
define amdgpu_kernel void @k() "denormal-fp-math"="ieee,preserve-sign" {
  ret void
}
; expect:
; case:2: error: the denormal mode `ieee,preserve-sign`, which flushes inputs but not results, is not supported
; ---
; test: error --mcpu=gfx1100
define amdgpu_kernel void @k(i32 inreg "amdgpu-hidden-argument" %blocks) {
  ret void
}
; expect:
; case:2: error: a preloaded hidden argument is not supported
; ---
; test: error --mcpu=gfx1100
@handle = addrspace(1) global i64 0
define amdgpu_kernel void @k() !associated !{ptr addrspace(1) @handle} {
  ret void
}
; expect:
; case:3: error: a kernel that the device enqueues is not supported
; ---
; test: error --mcpu=gfx1100
define amdgpu_kernel void @narrow() "target-features"="+wavefrontsize32" {
  ret void
}
define amdgpu_kernel void @wide() "target-features"="+wavefrontsize64" {
  ret void
}
; expect:
; case:5: error: `narrow` and `wide` differ in wave size: compile them apart
; ---
; test: error --mcpu=gfx1100
define i32 @f(ptr byval(i32) %p) {
  %v = load i32, ptr %p
  ret i32 %v
}
; expect:
; case:2: error: byval needs a private pointer, not ptr
; ---
; test: error --mcpu=gfx1100
define void @f(ptr %callee, ptr addrspace(3) %p) {
  call void %callee(ptr addrspace(3) byval(i32) %p)
  ret void
}
; expect:
; case:3: error: byval needs a private pointer, not ptr addrspace(3)
; ---
; test: error --mcpu=gfx1100
define amdgpu_kernel void @k(ptr addrspace(5) byval(i32) %p) {
  ret void
}
; expect:
; case:2: error: a kernel cannot have a byval parameter
; ---
; test: error --mcpu=gfx1100
define amdgpu_kernel void @k(ptr addrspace(3) byref(i32) %p) {
  ret void
}
; expect:
; case:2: error: a kernel's byref parameter cannot be ptr addrspace(3)
; ---
; test: error --mcpu=gfx1100
define amdgpu_kernel void @k(ptr addrspace(6) byref(i32) %p) {
  ret void
}
; expect:
; case:2: error: a kernel's byref parameter cannot be ptr addrspace(6)
