define float @scalars_and_vectors_mix(<2 x float> %v, i1 %c) {
entry:
  %slot = alloca [2 x float], addrspace(5)
  %high = getelementptr float, ptr addrspace(5) %slot, i32 1
  store <2 x float> %v, ptr addrspace(5) %slot
  br i1 %c, label %set, label %done
set:
  store float 2.0, ptr addrspace(5) %high
  br label %done
done:
  %x = load float, ptr addrspace(5) %high
  ret float %x
}
; 0: alloca
; 1: select %arg1, 2.0,

define i16 @part_of_a_filled_and_copied_slot() {
  %a = alloca [16 x i8], align 8, addrspace(5)
  %b = alloca [16 x i8], align 8, addrspace(5)
  call void @llvm.memset.p5.i32(ptr addrspace(5) align 8 %a, i8 1, i32 16, i1 false)
  %byte = getelementptr i8, ptr addrspace(5) %a, i32 11
  store i8 2, ptr addrspace(5) %byte
  call void @llvm.memcpy.p5.p5.i32(ptr addrspace(5) align 8 %b, ptr addrspace(5) align 8 %a, i32 16, i1 false)
  %p = getelementptr i8, ptr addrspace(5) %b, i32 10
  %x = load i16, ptr addrspace(5) %p
  ret i16 %x
}
; 1: return 513

define i32 @small_indexed_array(i32 %i, i32 %j) {
  %a = alloca [4 x i32], addrspace(5)
  store <4 x i32> <i32 1, i32 2, i32 3, i32 4>, ptr addrspace(5) %a
  %p = getelementptr i32, ptr addrspace(5) %a, i32 %i
  store i32 9, ptr addrspace(5) %p
  %q = getelementptr i32, ptr addrspace(5) %a, i32 %j
  %x = load i32, ptr addrspace(5) %q
  ret i32 %x
}
; 0: alloca
; 4: select

define i32 @address_held_in_another_slot(i32 %x) {
  %a = alloca i32, addrspace(5)
  %holder = alloca ptr, addrspace(5)
  %flat = addrspacecast ptr addrspace(5) %a to ptr
  store ptr %flat, ptr addrspace(5) %holder
  store i32 %x, ptr addrspace(5) %a
  %p = load ptr, ptr addrspace(5) %holder
  %y = load i32, ptr %p
  ret i32 %y
}
; 1: return %arg0

declare void @unknown(ptr addrspace(5))

define i32 @escaping_slot_stays() {
  %a = alloca i32, addrspace(5)
  store i32 1, ptr addrspace(5) %a
  call void @unknown(ptr addrspace(5) %a)
  %x = load i32, ptr addrspace(5) %a
  ret i32 %x
}
; 1: alloca
; 1: load
