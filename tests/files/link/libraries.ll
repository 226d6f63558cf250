; A strong definition wins, internal names stay apart, and what is not needed is not read.
; link: library.txt
; test: run gfx900 gfx942
; launch: {"groups": [1, 1, 1], "group_size": [1, 1, 1], "args": [
; launch:   {"buffer": {"dtype": "int32", "count": 1}, "expect": {"dtype": "int32", "values": [148]}}]}
@offset = addrspace(4) constant i32 100

define amdgpu_kernel void @k(ptr addrspace(1) %out) {
  %generation = call i32 @generation()
  %scaled = call i32 @scaled(i32 %generation)
  %offset = load i32, ptr addrspace(4) @offset
  %sum = add i32 %scaled, %offset
  %result = add i32 %sum, 1
  store i32 %result, ptr addrspace(1) %out
  ret void
}

define i32 @factor() {
  ret i32 3
}

declare i32 @generation()
declare i32 @scaled(i32)
; ---
; link: library.txt
; test: error --mcpu=gfx900
define amdgpu_kernel void @k() {
  call void @incomplete()
  ret void
}
declare void @incomplete()
; expect:
; library.txt:23: error: undefined symbol @missing
; ---
; link: library.txt
; test: error --mcpu=gfx900
define i32 @scaled(i32 %x) {
  ret i32 %x
}
; expect:
; library.txt:10: error: @scaled is defined in two inputs
; ---
; An abstract class's table names a function that HIP's headers define. Without them, it traps.
; test: listing --mcpu=gfx942
; has: __cxa_pure_virtual:
; has: s_trap
@table = addrspace(1) constant [1 x ptr] [ptr @__cxa_pure_virtual]
declare void @__cxa_pure_virtual()
