define amdgpu_kernel void @before_the_store(ptr %in, ptr %out) {
  %x = load i32, ptr %in
  store i32 %x, ptr %out
  ret void
}
; 1: unclobbered

define amdgpu_kernel void @round_the_loop(ptr %in, ptr %out, i32 %n) {
entry:
  br label %loop
loop:
  %x = load i32, ptr %in
  store i32 %n, ptr %out
  %more = icmp slt i32 %x, %n
  br i1 %more, label %loop, label %done
done:
  ret void
}
; 0: unclobbered
; 1: line 13 may write its bytes first

define amdgpu_kernel void @after_an_acquire(ptr %in, ptr noalias %own, ptr noalias %out) {
  fence syncscope("agent") acquire
  %x = load i32, ptr %in
  %y = load i32, ptr %own
  %sum = add i32 %x, %y
  store i32 %sum, ptr %out
  ret void
}
; 1: load %arg1*unclobbered
; 0: load %arg0*unclobbered
; 1: the acquire on line 23

define amdgpu_kernel void @a_write_shares_the_dword(ptr align 4 %p, ptr noalias %out) {
  %high = getelementptr i16, ptr %p, i32 1
  store i16 0, ptr %high
  %x = load i16, ptr %p
  store i16 %x, ptr %out
  ret void
}
; 0: unclobbered

define amdgpu_kernel void @widened(ptr align 4 %p, ptr %out) {
  %high = getelementptr i16, ptr %p, i32 3
  %x = load i16, ptr %high
  store i16 %x, ptr %out
  ret void
}
; 1: <2 x i16> = load*align 4, unclobbered
; 1: extract*, 1$
