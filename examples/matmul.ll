; C = A x B for square float matrices whose side is a multiple of 16.
; Each workgroup of 16 x 16 threads computes one tile of C, staging tiles of A and B in LDS.
;
;     wavesmith run examples/matmul.ll examples/matmul.json --mcpu=gfx1100

target triple = "amdgcn-amd-amdhsa"

@tile_a = internal addrspace(3) global [16 x [16 x float]] poison, align 16
@tile_b = internal addrspace(3) global [16 x [16 x float]] poison, align 16

define amdgpu_kernel void @matmul(ptr addrspace(1) noalias %c, ptr addrspace(1) noalias readonly %a,
                                  ptr addrspace(1) noalias readonly %b, i32 %n) #0 {
entry:
  %x = call i32 @llvm.amdgcn.workitem.id.x()
  %y = call i32 @llvm.amdgcn.workitem.id.y()
  %group_x = call i32 @llvm.amdgcn.workgroup.id.x()
  %group_y = call i32 @llvm.amdgcn.workgroup.id.y()
  %left = shl i32 %group_x, 4
  %top = shl i32 %group_y, 4
  %column = add i32 %left, %x
  %row = add i32 %top, %y
  %row_start = mul i32 %row, %n
  %own_a = getelementptr inbounds [16 x float], ptr addrspace(3) @tile_a, i32 %y, i32 %x
  %own_b = getelementptr inbounds [16 x float], ptr addrspace(3) @tile_b, i32 %y, i32 %x
  br label %stage

stage:
  %tile = phi i32 [ 0, %entry ], [ %next_tile, %staged ]
  %sum = phi float [ 0.0, %entry ], [ %next_partial, %staged ]
  %a_column = add i32 %tile, %x
  %a_index = add i32 %row_start, %a_column
  %a_address = getelementptr inbounds float, ptr addrspace(1) %a, i32 %a_index
  %a_element = load float, ptr addrspace(1) %a_address
  %b_row = add i32 %tile, %y
  %b_row_start = mul i32 %b_row, %n
  %b_index = add i32 %b_row_start, %column
  %b_address = getelementptr inbounds float, ptr addrspace(1) %b, i32 %b_index
  %b_element = load float, ptr addrspace(1) %b_address
  store float %a_element, ptr addrspace(3) %own_a
  store float %b_element, ptr addrspace(3) %own_b
  call void @synchronize()
  br label %multiply

multiply:
  %k = phi i32 [ 0, %stage ], [ %next_k, %multiply ]
  %partial = phi float [ %sum, %stage ], [ %next_partial, %multiply ]
  %from_a = getelementptr inbounds [16 x float], ptr addrspace(3) @tile_a, i32 %y, i32 %k
  %from_b = getelementptr inbounds [16 x float], ptr addrspace(3) @tile_b, i32 %k, i32 %x
  %factor_a = load float, ptr addrspace(3) %from_a
  %factor_b = load float, ptr addrspace(3) %from_b
  %next_partial = call float @llvm.fma.f32(float %factor_a, float %factor_b, float %partial)
  %next_k = add nuw i32 %k, 1
  %more_k = icmp ult i32 %next_k, 16
  br i1 %more_k, label %multiply, label %staged

staged:
  call void @synchronize()
  %next_tile = add nuw i32 %tile, 16
  %more_tiles = icmp ult i32 %next_tile, %n
  br i1 %more_tiles, label %stage, label %done

done:
  %c_index = add i32 %row_start, %column
  %c_address = getelementptr inbounds float, ptr addrspace(1) %c, i32 %c_index
  store float %next_partial, ptr addrspace(1) %c_address
  ret void
}

define internal void @synchronize() alwaysinline convergent {
  fence syncscope("workgroup") release
  call void @llvm.amdgcn.s.barrier()
  fence syncscope("workgroup") acquire
  ret void
}

attributes #0 = { "amdgpu-flat-work-group-size"="256,256" }
