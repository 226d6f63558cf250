; A uniform value and a uniform flag leave a loop by two divergent exits.
; test: run
; launch: {"groups": [1, 1, 1], "group_size": [40, 1, 1], "args": [{"buffer": {"dtype": "int32", "count":
; launch: 40}, "expect": {"dtype": "int32", "values": [3, 3, 3, 1010, -3, 1010, 1010, 1010, 1010, 1010, 17,
; launch: -10, 17, 17, 17, 17, 17, 1024, -17, 1024, 1024, 1024, 1024, 1024, 31, -24, 31, 31, 31, 31, 31,
; launch: 1038, -31, 1038, 1038, 1038, 1038, 1038, 45, -38]}}, {"i32": 7}]}
define amdgpu_kernel void @k(ptr addrspace(1) %out, i32 %step) {
entry:
  %t = call i32 @llvm.amdgcn.workitem.id.x()
  %at = getelementptr i32, ptr addrspace(1) %out, i32 %t
  br label %head
head:
  %i = phi i32 [ 0, %entry ], [ %next, %latch ]
  %scaled = mul i32 %i, %step
  %u = add i32 %scaled, 3
  %odd = trunc i32 %i to i1
  %past = icmp ugt i32 %u, %t
  br i1 %past, label %beyond, label %latch
latch:
  %next = add i32 %i, 1
  %before = sub i32 %t, 1
  %hit = icmp eq i32 %u, %before
  br i1 %hit, label %near, label %head
beyond:
  %bonus = select i1 %odd, i32 1000, i32 0
  %a = add i32 %u, %bonus
  br label %done
near:
  %b = sub i32 0, %u
  br label %done
done:
  %r = phi i32 [ %a, %beyond ], [ %b, %near ]
  store i32 %r, ptr addrspace(1) %at
  ret void
}
; ---
; Some lanes leave two loops at once, while the outer one's own exit is uniform.
; test: run
; launch: {"groups": [1, 1, 1], "group_size": [40, 1, 1], "args": [{"buffer": {"dtype": "int32", "count":
; launch: 40}, "expect": {"dtype": "int32", "values": [16, 14, 18, 24, 24, 24, 24, 32, 32, 30, 32, 42, 38,
; launch: 40, 42, 48, 50, 50, 48, 50, 25, 24, 62, 25, 24, 62, 25, 24, 31, 25, 24, 31, 25, 24, 31, 25, 24,
; launch: 31, 25, 24]}}, {"i32": 5}]}
define amdgpu_kernel void @k(ptr addrspace(1) %out, i32 %rounds) {
entry:
  %t = call i32 @llvm.amdgcn.workitem.id.x()
  %at = getelementptr i32, ptr addrspace(1) %out, i32 %t
  br label %outer
outer:
  %i = phi i32 [ 0, %entry ], [ %i1, %again ]
  %s0 = phi i32 [ 0, %entry ], [ %s2, %again ]
  %sum = add i32 %t, %i
  %limit = urem i32 %sum, 3
  br label %inner
inner:
  %j = phi i32 [ 0, %outer ], [ %j1, %more ]
  %s1 = phi i32 [ %s0, %outer ], [ %s2, %more ]
  %both = add i32 %i, %j
  %s2 = add i32 %s1, %both
  %most = add i32 %t, 5
  %full = icmp sgt i32 %s2, %most
  br i1 %full, label %early, label %more
more:
  %j1 = add i32 %j, 1
  %last = icmp ugt i32 %j1, %limit
  br i1 %last, label %again, label %inner
again:
  %i1 = add i32 %i, 1
  %end = icmp eq i32 %i1, %rounds
  br i1 %end, label %done, label %outer
early:
  %twice = shl i32 %s2, 1
  br label %done
done:
  %r = phi i32 [ %twice, %early ], [ %s2, %again ]
  store i32 %r, ptr addrspace(1) %at
  ret void
}
; ---
; An irreducible loop, which odd and even lanes enter at different blocks.
; test: run
; launch: {"groups": [1, 1, 1], "group_size": [40, 1, 1], "args": [{"buffer": {"dtype": "int32", "count":
; launch: 40}, "expect": {"dtype": "int32", "values": [-85, -85, 58, -101, 74, 58, -85, 66, -101, 74, 58,
; launch: -77, 66, -85, 74, -93, -77, -101, -85, 54, -93, 58, -101, 62, 54, 66, 58, 70, 62, 74, 66, -73, 70,
; launch: -77, 74, -81, -73, -85, -77, -89]}}]}
define amdgpu_kernel void @k(ptr addrspace(1) %out) {
entry:
  %t = call i32 @llvm.amdgcn.workitem.id.x()
  %at = getelementptr i32, ptr addrspace(1) %out, i32 %t
  %odd = trunc i32 %t to i1
  br i1 %odd, label %add, label %double
add:
  %x = phi i32 [ %t, %entry ], [ %y1, %double ]
  %x1 = add i32 %x, 5
  %big = icmp sgt i32 %x1, 50
  br i1 %big, label %done, label %double
double:
  %y = phi i32 [ %t, %entry ], [ %x1, %add ]
  %y2 = shl i32 %y, 1
  %y1 = or i32 %y2, 1
  %negated = sub i32 0, %y1
  %huge = icmp sgt i32 %y1, 70
  br i1 %huge, label %done, label %add
done:
  %r = phi i32 [ %x1, %add ], [ %negated, %double ]
  store i32 %r, ptr addrspace(1) %at
  ret void
}
