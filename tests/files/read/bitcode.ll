; The three files are this one, assembled by llvm-as of those versions with `-opaque-pointers` for 15.
; test: bitcode bitcode-15.bc bitcode-19.bc bitcode-22.bc
target datalayout = "e-p3:32:32-p5:32:32-i64:64-A5-G1"
target triple = "amdgcn-amd-amdhsa"

%record = type { i8, [2 x i16], <2 x float> }

@records = internal addrspace(4) constant [2 x %record] [%record { i8 -3, [2 x i16] [i16 1, i16 -2], <2 x float> <float 1.5, float -0.0> }, %record zeroinitializer]
@name = internal addrspace(4) constant [3 x i8] c"hi\00"
@callbacks = addrspace(1) global [2 x ptr] [ptr @helper, ptr null]
@lds = internal addrspace(3) global [8 x i32] undef, align 16

define amdgpu_kernel void @every_instruction(ptr addrspace(1) noalias %out, i32 inreg %n, half %h) #0 {
entry:
  %slot = alloca %record, align 8, addrspace(5)
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  call void @llvm.memcpy.p5.p4.i32(ptr addrspace(5) align 8 %slot, ptr addrspace(4) align 4 @records, i32 16, i1 false)
  switch i32 %id, label %loop [ i32 -1, label %done
                                i32 9, label %trap ]
body:
  %field = getelementptr inbounds [2 x %record], ptr addrspace(4) @records, i32 0, i32 %i, i32 2
  %pair = load <2 x float>, ptr addrspace(4) %field, align 8, !invariant.load !0
  %moved = insertelement <2 x float> %pair, float 2.0, i32 %i
  %mixed = shufflevector <2 x float> %moved, <2 x float> <float 1.0, float undef>, <3 x i32> <i32 1, i32 undef, i32 2>
  %lane = extractelement <3 x float> %mixed, i32 0
  %wide = fpext half %h to float
  %negated = fneg nnan float %wide
  %ratio = fdiv arcp afn float %lane, %negated, !fpmath !1
  %less = fcmp nsz ult float %ratio, 0x3FB99999A0000000
  %chosen = select i1 %less, float %ratio, float %sum
  %next = add nuw nsw i32 %i, 1
  br label %loop, !llvm.loop !2
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %body ]
  %sum = phi fast float [ 0.0, %entry ], [ %chosen, %body ]
  %more = icmp slt i32 %i, %n
  br i1 %more, label %body, label %after
after:
  %old = atomicrmw volatile umax ptr addrspace(3) getelementptr inbounds ([8 x i32], ptr addrspace(3) @lds, i32 0, i32 3), i32 %i syncscope("workgroup") acq_rel
  %swap = cmpxchg ptr addrspace(1) %out, i32 %old, i32 5 syncscope("agent") seq_cst monotonic
  %found = extractvalue { i32, i1 } %swap, 0
  fence syncscope("wavefront") acquire
  %letter = load atomic i8, ptr addrspace(4) @name monotonic, align 1
  %both = call { i128, i32 } @helper(i8 signext %letter, ptr addrspace(5) byval(%record) %slot)
  %asm = call i32 asm sideeffect "v_mov_b32 $0, $1", "=v,s"(i32 %found)
  %half = lshr exact i32 %asm, 1
  %frozen = freeze i32 %half
  store atomic i32 %frozen, ptr addrspace(1) %out release, align 4
  store volatile { i128, i32 } %both, ptr addrspace(1) %out, align 16
  br label %done
trap:
  unreachable
done:
  ret void
}

define internal { i128, i32 } @helper(i8 signext %x, ptr addrspace(5) byval(%record) %copy) {
  %wide = sext i8 %x to i128
  %big = xor i128 %wide, -36893488147419103233
  %bits = ptrtoint ptr addrspace(5) %copy to i32
  %first = insertvalue { i128, i32 } poison, i128 %big, 0
  %both = insertvalue { i128, i32 } %first, i32 %bits, 1
  ret { i128, i32 } %both
}

declare i32 @llvm.amdgcn.workitem.id.x()
declare void @llvm.memcpy.p5.p4.i32(ptr addrspace(5), ptr addrspace(4), i32, i1)

attributes #0 = { "amdgpu-flat-work-group-size"="1,64" }

!0 = !{}
!1 = !{float 2.5}
!2 = distinct !{!2, !3}
!3 = !{!"llvm.loop.unroll.disable"}
