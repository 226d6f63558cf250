; Each kernel takes its output and its input, and runs as one workgroup of 128.
target triple = "r600"

@shared = internal addrspace(3) global [128 x i32] undef
@total = internal addrspace(3) global i32 undef
@primes = internal addrspace(4) constant [8 x i16] [i16 2, i16 3, i16 5, i16 7, i16 11, i16 13, i16 17, i16 19]

define internal i32 @own(ptr addrspace(1) %in) noinline {
  %id = call i32 @llvm.r600.read.tidig.x()
  %from = getelementptr inbounds i32, ptr addrspace(1) %in, i32 %id
  %x = load i32, ptr addrspace(1) %from
  ret i32 %x
}

define internal void @give(ptr addrspace(1) %out, i32 %x) {
  %id = call i32 @llvm.r600.read.tidig.x()
  %to = getelementptr inbounds i32, ptr addrspace(1) %out, i32 %id
  store i32 %x, ptr addrspace(1) %to
  ret void
}

; The input in reverse, plus the sum of it all.
define amdgpu_kernel void @exchange(ptr addrspace(1) %out, ptr addrspace(1) %in) {
  %id = call i32 @llvm.r600.read.tidig.x()
  %x = call i32 @own(ptr addrspace(1) %in)
  %mine = getelementptr inbounds i32, ptr addrspace(3) @shared, i32 %id
  store i32 %x, ptr addrspace(3) %mine
  store i32 0, ptr addrspace(3) @total
  call void @llvm.r600.group.barrier()
  %old = atomicrmw add ptr addrspace(3) @total, i32 %x monotonic
  call void @llvm.r600.group.barrier()
  %mirror = sub i32 127, %id
  %theirs = getelementptr inbounds i32, ptr addrspace(3) @shared, i32 %mirror
  %y = load i32, ptr addrspace(3) %theirs
  %sum = load i32, ptr addrspace(3) @total
  %result = add i32 %y, %sum
  call void @give(ptr addrspace(1) %out, i32 %result)
  ret void
}

; Writes a prime into one byte of a private array, and reads a dword back.
define amdgpu_kernel void @array(ptr addrspace(1) %out, ptr addrspace(1) %in) {
  %bytes = alloca [160 x i8], align 4, addrspace(5)
  %x = call i32 @own(ptr addrspace(1) %in)
  call void @llvm.memset.p5.i32(ptr addrspace(5) align 4 %bytes, i8 1, i32 160, i1 false)
  %which = and i32 %x, 7
  %entry = getelementptr inbounds i16, ptr addrspace(4) @primes, i32 %which
  %prime = load i16, ptr addrspace(4) %entry
  %narrow = trunc i16 %prime to i8
  %place = urem i32 %x, 160
  %byte = getelementptr inbounds i8, ptr addrspace(5) %bytes, i32 %place
  store volatile i8 %narrow, ptr addrspace(5) %byte
  %index = lshr i32 %place, 2
  ; The way there leads below address zero.
  %far = shl i32 %x, 12
  %back = sub i32 %index, %far
  %below = getelementptr i32, ptr addrspace(5) %bytes, i32 %back
  %ahead = getelementptr i32, ptr addrspace(5) %below, i32 -4096
  %near = add i32 %far, 4096
  %word = getelementptr i32, ptr addrspace(5) %ahead, i32 %near
  %result = load volatile i32, ptr addrspace(5) %word
  call void @give(ptr addrspace(1) %out, i32 %result)
  ret void
}

; The square in 64 bits, modulo a variable, with its top byte stored by itself.
define amdgpu_kernel void @wide(ptr addrspace(1) %out, ptr addrspace(1) %in) {
  %x = call i32 @own(ptr addrspace(1) %in)
  %long = zext i32 %x to i64
  %square = mul i64 %long, %long
  %modulus = add i64 %long, 4294967297
  %rest = urem i64 %square, %modulus
  %low = trunc i64 %rest to i32
  call void @give(ptr addrspace(1) %out, i32 %low)
  %id = call i32 @llvm.r600.read.tidig.x()
  %top = getelementptr inbounds [4 x i8], ptr addrspace(1) %out, i32 %id, i32 3
  store volatile i8 7, ptr addrspace(1) %top
  ret void
}

; The input as a float, over a hundred times the id and one: correctly rounded only with an FMA.
define amdgpu_kernel void @quotient(ptr addrspace(1) %out, ptr addrspace(1) %in) {
  %x = call i32 @own(ptr addrspace(1) %in)
  %id = call i32 @llvm.r600.read.tidig.x()
  %scaled = mul i32 %id, 100
  %divisor = add i32 %scaled, 1
  %a = uitofp i32 %x to float
  %b = uitofp i32 %divisor to float
  %q = fdiv float %a, %b
  %bits = bitcast float %q to i32
  call void @give(ptr addrspace(1) %out, i32 %bits)
  ret void
}
