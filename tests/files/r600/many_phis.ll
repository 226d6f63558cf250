; Each case has a phi, and together they are larger than the registers.
; test: interpret
; test: run cypress cayman cedar
; launch: {"groups": [1, 1, 1], "group_size": [15, 1, 1], "args": [
; launch:   {"buffer": {"dtype": "int32", "count": 15}, "expect": {"dtype": "int32", "values":
; launch:     [8736, 8736, 8672, 8544, 8352, 8096, 7776, 7392, 6944, 6432, 5856, 5216, 4512, 3744, 2912]}}]}
target triple = "r600--"
define amdgpu_kernel void @fall_through(ptr addrspace(1) %out) {
entry:
  %id = call i32 @llvm.r600.read.tidig.x()
  %one = insertelement <64 x i32> poison, i32 %id, i32 0
  %all = shufflevector <64 x i32> %one, <64 x i32> poison, <64 x i32> zeroinitializer
  %first = add <64 x i32> %all, <
    i32 0, i32 1, i32 2, i32 3, i32 4, i32 5, i32 6, i32 7, i32 8, i32 9, i32 10,
    i32 11, i32 12, i32 13, i32 14, i32 15, i32 16, i32 17, i32 18, i32 19, i32 20, i32 21,
    i32 22, i32 23, i32 24, i32 25, i32 26, i32 27, i32 28, i32 29, i32 30, i32 31, i32 32,
    i32 33, i32 34, i32 35, i32 36, i32 37, i32 38, i32 39, i32 40, i32 41, i32 42, i32 43,
    i32 44, i32 45, i32 46, i32 47, i32 48, i32 49, i32 50, i32 51, i32 52, i32 53, i32 54,
    i32 55, i32 56, i32 57, i32 58, i32 59, i32 60, i32 61, i32 62, i32 63>
  switch i32 %id, label %case14 [
    i32 0, label %case0
    i32 1, label %case1
    i32 2, label %case2
    i32 3, label %case3
    i32 4, label %case4
    i32 5, label %case5
    i32 6, label %case6
    i32 7, label %case7
    i32 8, label %case8
    i32 9, label %case9
    i32 10, label %case10
    i32 11, label %case11
    i32 12, label %case12
    i32 13, label %case13
  ]
case0:
  %out0 = add <64 x i32> %first, splat (i32 1)
  br label %case1
case1:
  %in1 = phi <64 x i32> [ %first, %entry ], [ %out0, %case0 ]
  %out1 = add <64 x i32> %in1, splat (i32 2)
  br label %case2
case2:
  %in2 = phi <64 x i32> [ %first, %entry ], [ %out1, %case1 ]
  %out2 = add <64 x i32> %in2, splat (i32 3)
  br label %case3
case3:
  %in3 = phi <64 x i32> [ %first, %entry ], [ %out2, %case2 ]
  %out3 = add <64 x i32> %in3, splat (i32 4)
  br label %case4
case4:
  %in4 = phi <64 x i32> [ %first, %entry ], [ %out3, %case3 ]
  %out4 = add <64 x i32> %in4, splat (i32 5)
  br label %case5
case5:
  %in5 = phi <64 x i32> [ %first, %entry ], [ %out4, %case4 ]
  %out5 = add <64 x i32> %in5, splat (i32 6)
  br label %case6
case6:
  %in6 = phi <64 x i32> [ %first, %entry ], [ %out5, %case5 ]
  %out6 = add <64 x i32> %in6, splat (i32 7)
  br label %case7
case7:
  %in7 = phi <64 x i32> [ %first, %entry ], [ %out6, %case6 ]
  %out7 = add <64 x i32> %in7, splat (i32 8)
  br label %case8
case8:
  %in8 = phi <64 x i32> [ %first, %entry ], [ %out7, %case7 ]
  %out8 = add <64 x i32> %in8, splat (i32 9)
  br label %case9
case9:
  %in9 = phi <64 x i32> [ %first, %entry ], [ %out8, %case8 ]
  %out9 = add <64 x i32> %in9, splat (i32 10)
  br label %case10
case10:
  %in10 = phi <64 x i32> [ %first, %entry ], [ %out9, %case9 ]
  %out10 = add <64 x i32> %in10, splat (i32 11)
  br label %case11
case11:
  %in11 = phi <64 x i32> [ %first, %entry ], [ %out10, %case10 ]
  %out11 = add <64 x i32> %in11, splat (i32 12)
  br label %case12
case12:
  %in12 = phi <64 x i32> [ %first, %entry ], [ %out11, %case11 ]
  %out12 = add <64 x i32> %in12, splat (i32 13)
  br label %case13
case13:
  %in13 = phi <64 x i32> [ %first, %entry ], [ %out12, %case12 ]
  %out13 = add <64 x i32> %in13, splat (i32 14)
  br label %case14
case14:
  %in14 = phi <64 x i32> [ %first, %entry ], [ %out13, %case13 ]
  %sum = call i32 @llvm.vector.reduce.add.v64i32(<64 x i32> %in14)
  %own = getelementptr i32, ptr addrspace(1) %out, i32 %id
  store i32 %sum, ptr addrspace(1) %own
  ret void
}
