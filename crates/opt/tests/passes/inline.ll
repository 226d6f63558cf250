define internal { i32, i32 } @both(i32 %x, i1 %c) {
entry:
  br i1 %c, label %early, label %late
early:
  ret { i32, i32 } zeroinitializer
late:
  %pair = insertvalue { i32, i32 } { i32 1, i32 poison }, i32 %x, 1
  ret { i32, i32 } %pair
}
; 0: return

define i32 @several_results() {
  %pair = call { i32, i32 } @both(i32 5, i1 false)
  %x = extractvalue { i32, i32 } %pair, 1
  ret i32 %x
}
; 1: return 5

define internal void @overwrite(ptr addrspace(5) byval(i32) align 4 %p) {
  store i32 9, ptr addrspace(5) %p
  ret void
}

define i32 @by_value_is_a_copy() {
  %a = alloca i32, addrspace(5)
  store i32 3, ptr addrspace(5) %a
  call void @overwrite(ptr addrspace(5) byval(i32) align 4 %a)
  %x = load i32, ptr addrspace(5) %a
  ret i32 %x
}
; 1: return 3

define internal i32 @forever(i32 %x) {
  %y = call i32 @forever(i32 %x)
  ret i32 %y
}

define internal i32 @apart(i32 %x) noinline {
  ret i32 %x
}

define i32 @some_calls_stay(i32 %x) {
  %y = call i32 @forever(i32 %x)
  %z = call i32 @apart(i32 %y)
  ret i32 %z
}
; 2: = call
