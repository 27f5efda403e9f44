#map = affine_map<(d0) -> (d0)>
#map1 = affine_map<(d0)[s0] -> (d0 + 16, s0)>
module {
  func.func @matvec(%arg0: index, %arg1: index, %arg2: memref<?xf64>, %arg3: memref<?x?xf64>, %arg4: memref<?xf64>) {
    affine.parallel (%arg5) = (0) to (symbol(%arg0)) step (16) {
      affine.for %arg6 = 0 to %arg1 step 16 {
        affine.parallel (%arg7) = (%arg5) to (min(%arg5 + 16, symbol(%arg0))) {
          affine.for %arg8 = #map(%arg6) to min #map1(%arg6)[%arg1] {
            %0 = affine.load %arg3[%arg7, %arg8] : memref<?x?xf64>
            %1 = affine.load %arg4[%arg8] : memref<?xf64>
            %2 = affine.load %arg2[%arg7] : memref<?xf64>
            %3 = arith.mulf %0, %1 : f64
            %4 = arith.addf %2, %3 : f64
            affine.store %4, %arg2[%arg7] : memref<?xf64>
          }
        }
      }
    }
    return
  }
}

