// blur, in the ops of the recover dialect.
// Check it:  recover export --to irdl -o recover.irdl.mlir
//            mlir-opt --irdl-file=recover.irdl.mlir FILE
// Run it:    recover apply FILE
!op = !transform.any_op
module attributes {transform.with_named_sequence} {
  func.func @blur(%n: index, %m: index, %A: memref<?x?xf64>, %B: memref<?x?xf64>) attributes {recover.names = ["n", "m", "A", "B"], recover.schedule = "parameters: n, m\nS1(i, j): [0 i 0 j 0] : 1 <= i < n and 0 <= j < m\nS2(i, j): [1 i 0 j 0] : 1 <= i < n and 0 <= j < m"} {
    affine.for %i = 1 to %n {
      affine.for %j = 0 to %m {
        %0 = arith.constant 0.5 : f64
        %1 = affine.load %A[%i - 1, %j] : memref<?x?xf64>
        %2 = affine.load %B[%i, %j] : memref<?x?xf64>
        %3 = arith.addf %1, %2 : f64
        %4 = arith.mulf %0, %3 : f64
        affine.store %4, %A[%i, %j] {statement = "S1"} : memref<?x?xf64>
      }
    }
    affine.for %i = 1 to %n {
      affine.for %j = 0 to %m {
        %5 = affine.load %B[%i, %j] : memref<?x?xf64>
        %6 = affine.load %A[%i, %j] : memref<?x?xf64>
        %7 = arith.subf %5, %6 : f64
        affine.store %7, %B[%i, %j] {statement = "S2"} : memref<?x?xf64>
      }
    }
    return
  }
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    // recover reads the script from these steps, knobs and constraints, not from later ops.
    %steps = transform.param.constant ["# parameters: n, m", "Shift([S2], 3, 0, [0, 1])", "Fuse([0])", "Tile([0], [ti, tj])"] {recover.steps} -> !transform.any_param
    // Other options are not proved legal: 'recover verify --script' checks a selection.
    %knob.ti = transform.tune.knob<"ti"> = 16 from options = [8, 16] -> !transform.param<i64>
    %knob.tj = transform.tune.knob<"tj"> = 16 from options = [8, 16] -> !transform.param<i64>
    // The interpreter cannot run constraints, so they stand in a region that it passes by.
    transform.tune.alternatives<"constraints"> selected_region = 0 {
      transform.yield
    }, {
      // require ti <= tj
      transform.smt.constrain_params(%knob.ti, %knob.tj) : (!transform.param<i64>, !transform.param<i64>) -> () {
      ^bb0(%of.ti: !smt.int, %of.tj: !smt.int):
        %term0 = smt.int.cmp le %of.ti, %of.tj
        smt.assert %term0
      }
      transform.yield
    }
    %0 = "recover.start"(%root) {version = 1, source = "parameters: n, m\nS1(i, j): [0 i 0 j 0] : 1 <= i < n and 0 <= j < m\nS2(i, j): [1 i 0 j 0] : 1 <= i < n and 0 <= j < m", parameters = ["n", "m"]} : (!op) -> !op
    // 1. Shift([S2], 3, 0, [0, 1]): shift loop j of S2 by m
    %1 = "recover.shift"(%0) {statements = ["S2"], dimension = 3, amount = 0, weights = [0, 1]} : (!op) -> !op
    // 2. Fuse([0]): fuse loop i of S1 with loop i of S2
    %2 = "recover.fuse"(%1) {beta = [0]} : (!op) -> !op
    // 3. Tile([0], [16, 16]): tile loops i and j|j+m of S1 and S2 by 16×16
    %3 = "recover.tile"(%2) {beta = [0], sizes = [16, 16]} : (!op) -> !op
    transform.yield
  }
}
