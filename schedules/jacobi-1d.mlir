// A one-dimensional Jacobi stencil, and a PolyMorphous schedule for it. As written, the fusion
// and the tiling break dependences: they count on the correction.
#last = affine_map<()[s0] -> (s0 - 1)>
module {
  func.func @jacobi(%steps: i32, %n: i32, %A: memref<?xf64>, %B: memref<?xf64>) {
    %T = arith.index_cast %steps : i32 to index
    %N = arith.index_cast %n : i32 to index
    %half = arith.constant 0.5 : f64
    affine.for %t = 0 to %T {
      affine.for %i = 1 to #last()[%N] {
        %0 = affine.load %A[%i - 1] : memref<?xf64>
        %1 = affine.load %A[%i + 1] : memref<?xf64>
        %2 = arith.addf %0, %1 : f64
        %3 = arith.mulf %2, %half : f64
        affine.store %3, %B[%i] : memref<?xf64>
      } {smooth}
      affine.for %i = 1 to #last()[%N] {
        %0 = affine.load %B[%i] : memref<?xf64>
        affine.store %0, %A[%i] : memref<?xf64>
      } {copy}
    } {time}
    return
  }
  transform.sequence failures(propagate) {
  ^bb0(%root: !transform.any_op):
    %smooth = transform.structured.match attributes {smooth} in %root : (!transform.any_op) -> !transform.any_op
    %copy = transform.structured.match attributes {copy} in %root : (!transform.any_op) -> !transform.any_op
    %time = transform.structured.match attributes {time} in %root : (!transform.any_op) -> !transform.any_op
    %both = transform.validator.fuse %smooth with %copy at 1 : (!transform.any_op, !transform.any_op) -> !transform.any_op
    %tiled:4 = transform.validator.tile %time {tile_sizes = [8, 8]} : (!transform.any_op) -> (!transform.any_op, !transform.any_op, !transform.any_op, !transform.any_op)
    transform.validator.parallel %tiled#1 : (!transform.any_op) -> !transform.any_op
    transform.validator.unroll %tiled#3 {factor = 4} : (!transform.any_op) -> !transform.any_op
  }
}
