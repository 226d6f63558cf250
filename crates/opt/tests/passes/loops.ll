define i32 @short_nest_folds_away() {
entry:
  br label %outer
outer:
  %i = phi i32 [ 0, %entry ], [ %i.next, %outer.end ]
  %total = phi i32 [ 0, %entry ], [ %sum, %outer.end ]
  %more = icmp slt i32 %i, 3
  br i1 %more, label %inner, label %done
inner:
  %j = phi i32 [ 4, %outer ], [ %j.next, %inner ]
  %before = phi i32 [ %total, %outer ], [ %sum, %inner ]
  %product = mul i32 %i, %j
  %sum = add i32 %before, %product
  %j.next = add i32 %j, -1
  %again = icmp ne i32 %j.next, 0
  br i1 %again, label %inner, label %outer.end
outer.end:
  %i.next = add i32 %i, 1
  br label %outer
done:
  ret i32 %total
}
; 1: return 30

; Each iteration reads a row, so the base advances and the lane's offset stays.
define amdgpu_kernel void @long_reduction(ptr noalias align 16 %out, ptr noalias align 16 %in) {
entry:
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  br label %test
test:
  %i = phi i32 [ 0, %entry ], [ %next, %body ]
  %best = phi float [ 0xFFF0000000000000, %entry ], [ %better, %body ]
  %more = icmp ult i32 %i, 1024
  br i1 %more, label %body, label %done
body:
  %row = mul i32 %i, 3
  %index = add nsw i32 %row, %id
  %p = getelementptr inbounds float, ptr %in, i32 %index
  %x = load float, ptr %p
  %less = fcmp nsz olt float %best, %x
  %better = select i1 %less, float %x, float %best
  %next = add i32 %i, 1
  br label %test
done:
  store float %best, ptr %out
  ret void
}
; 1: branch
; 32: = load
; 32: fmax
; 1: ptr addrspace(1) = phi
; 1: ptradd unsigned

define i32 @invariants_leave(i32 %n, i32 %a, i32 %b) {
entry:
  br label %loop
loop:
  %x = phi i32 [ 1, %entry ], [ %next, %loop ]
  %step = mul i32 %a, %b
  %next = xor i32 %x, %step
  %more = icmp ult i32 %next, %n
  br i1 %more, label %loop, label %done
done:
  ret i32 %next
}
; 1: [b0]*= mul

define void @unrolling_can_be_forbidden(ptr addrspace(1) %p) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  store volatile i32 %i, ptr addrspace(1) %p
  %next = add i32 %i, 1
  %more = icmp ult i32 %next, 4
  br i1 %more, label %loop, label %done, !llvm.loop !0
done:
  ret void
}
; 1: store

define <2 x float> @accumulators_pair(ptr addrspace(1) %p, float %scale, i32 %n) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %a = phi float [ 0.0, %entry ], [ %a.next, %loop ]
  %b = phi float [ 0.0, %entry ], [ %b.next, %loop ]
  %q = getelementptr <2 x float>, ptr addrspace(1) %p, i32 %i
  %v = load <2 x float>, ptr addrspace(1) %q
  %low = extractelement <2 x float> %v, i32 0
  %high = extractelement <2 x float> %v, i32 1
  %a.term = fmul float %low, %scale
  %a.next = fadd float %a, %a.term
  %b.term = fmul float %scale, %high
  %b.next = fadd float %b.term, %b
  %next = add i32 %i, 1
  %more = icmp ult i32 %next, %n
  br i1 %more, label %loop, label %done
done:
  %half = insertelement <2 x float> poison, float %a.next, i32 0
  %both = insertelement <2 x float> %half, float %b.next, i32 1
  ret <2 x float> %both
}
; 1: <2 x float> = phi
; 1: <2 x float> = fmul
; 1: <2 x float> = fadd
; 0: : float = f

!0 = distinct !{!0, !1}
!1 = !{!"llvm.loop.unroll.disable"}
