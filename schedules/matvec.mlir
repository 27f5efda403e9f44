func.func @matvec(%n: index, %m: index, %y: memref<?xf64>, %A: memref<?x?xf64>, %x: memref<?xf64>) {
  affine.for %i = 0 to %n {
    affine.for %j = 0 to %m {
      %a = affine.load %A[%i, %j] : memref<?x?xf64>
      %b = affine.load %x[%j] : memref<?xf64>
      %old = affine.load %y[%i] : memref<?xf64>
      %product = arith.mulf %a, %b : f64
      %new = arith.addf %old, %product : f64
      affine.store %new, %y[%i] : memref<?xf64>
    }
  }
  return
}
