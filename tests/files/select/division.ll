; 64-bit division, first with every lane's operands in 32 bits and then with some beyond.
; test: run
; launch: {"groups": [1, 1, 1], "group_size": [40, 1, 1], "args": [{"buffer": {"dtype": "int32", "count":
; launch: 40}, "expect": {"dtype": "int32", "values": [7000000, 5000001, 3800002, 3000001, 2428576, 2000005,
; launch: 1666673, 1400007, 1181827, 1000001, 846164, 714291, 600007, 500013, 411771, 333340, 263166,
; launch: 200017, 142876, 90918, 43482, 14, -39978, -76911, -111086, -142851, -172394, -199992, -225776,
; launch: -249971, -272696, -294094, -314273, -333308, -351316, -368393, -384578, -399963, -414626,
; launch: -428551]}}, {"bytes": "40420f0000000000"}, {"bytes": "0300000000000000"}]}
define amdgpu_kernel void @k(ptr addrspace(1) %out, i64 %small, i64 %three) {
entry:
  %t = call i32 @llvm.amdgcn.workitem.id.x()
  %at = getelementptr i32, ptr addrspace(1) %out, i32 %t
  %wide = zext i32 %t to i64
  %x = add i64 %wide, %small
  %y = add i64 %wide, %three
  %q = udiv i64 %x, %y
  %m = urem i64 %x, %y
  %negative = sub i64 20, %wide
  %z = mul i64 %negative, %small
  %s = sdiv i64 %z, %y
  %sum = add i64 %q, %m
  %all = add i64 %sum, %s
  %r = trunc i64 %all to i32
  store i32 %r, ptr addrspace(1) %at
  ret void
}
