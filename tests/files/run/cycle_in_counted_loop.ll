; A loop with a constant count is not unrolled as if the irreducible cycle in it were straight code.
; test: interpret
; test: run gfx942 gfx1100
; launch: {"groups": [1, 1, 1], "group_size": [2, 1, 1], "args": [
; launch:   {"buffer": {"dtype": "int32", "count": 2}, "expect": {"dtype": "int32", "values": [36, 33]}}]}
define amdgpu_kernel void @k(ptr addrspace(1) %out) {
entry:
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %is_first = icmp eq i32 %id, 0
  br label %outer
outer:
  %round = phi i32 [ 0, %entry ], [ %next_round, %latch ]
  %start = phi i32 [ 0, %entry ], [ %end, %latch ]
  %limit = add i32 %start, 10
  br i1 %is_first, label %one, label %three
one:
  %a = phi i32 [ %start, %outer ], [ %plus_three, %three ]
  %plus_one = add i32 %a, 1
  br label %three
three:
  %b = phi i32 [ %start, %outer ], [ %plus_one, %one ]
  %plus_three = add i32 %b, 3
  %goes_on = icmp ult i32 %plus_three, %limit
  br i1 %goes_on, label %one, label %latch
latch:
  %end = phi i32 [ %plus_three, %three ]
  %next_round = add i32 %round, 1
  %more = icmp ult i32 %next_round, 3
  br i1 %more, label %outer, label %done
done:
  %at = getelementptr i32, ptr addrspace(1) %out, i32 %id
  store i32 %end, ptr addrspace(1) %at
  ret void
}
