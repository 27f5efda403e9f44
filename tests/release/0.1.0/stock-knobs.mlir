// blur and a transform sequence of stock ops, by recover. To run the sequence:
//   mlir-opt FILE --transform-interpreter
//
// The script:
//   1. Shift([S2], 3, 0, [0, 1]): shift loop j of S2 by m
//   2. Fuse([0]): fuse loop i of S1 with loop i of S2
//   3. Tile([0], [16, 16]): tile loops i and j|j+m of S1 and S2 by 16×16
// The sequence takes its own route, which isl proved to end in the script's order.
//
// No stock op shifts, sinks or cuts a statement, so boxes and guards do:
//   S2 runs j at j+m
!op = !transform.any_op
module attributes {transform.with_named_sequence} {
  func.func @blur(%n: index, %m: index, %A: memref<?x?xf64>, %B: memref<?x?xf64>) {
    // These memrefs only give the generics their bounding boxes.
    %0 = affine.max affine_map<()[s0] -> (0, s0)>()[%n]
    %box0 = memref.alloc(%0) : memref<?xi1>
    %start = affine.min affine_map<()[s0] -> (0, (s0 floordiv 16) * 16)>()[%m]
    %1 = affine.max affine_map<(d0)[s0] -> (0, -d0 + s0, -d0 + s0 * 2)>(%start)[%m]
    %box1 = memref.alloc(%1) : memref<?xi1>
    linalg.generic {indexing_maps = [affine_map<(d0, d1) -> (d0)>, affine_map<(d0, d1) -> (d1)>], iterator_types = ["reduction", "reduction"]}
        ins(%box0, %box1 : memref<?xi1>, memref<?xi1>) attrs = {S1} {
      ^bb0(%2: i1, %3: i1):
      %i = linalg.index 0 : index
      %4 = linalg.index 1 : index
      %j = arith.addi %4, %start : index
      // S1: A[i][j] = 0.5 * (A[i - 1][j] + B[i][j]);
      %5 = arith.constant -1 : index
      %6 = arith.addi %i, %5 : index
      %7 = arith.constant 0 : index
      %8 = arith.cmpi sge, %6, %7 : index
      %9 = arith.constant -1 : index
      %10 = arith.muli %j, %9 : index
      %11 = arith.constant -1 : index
      %12 = arith.addi %m, %11 : index
      %13 = arith.addi %10, %12 : index
      %14 = arith.constant 0 : index
      %15 = arith.cmpi sge, %13, %14 : index
      %16 = arith.constant 0 : index
      %17 = arith.cmpi sge, %j, %16 : index
      %18 = arith.andi %8, %15 : i1
      %19 = arith.andi %18, %17 : i1
      scf.if %19 {
        %20 = arith.constant 0.5 : f64
        %21 = arith.constant -1 : index
        %22 = arith.addi %i, %21 : index
        %23 = memref.load %A[%22, %j] : memref<?x?xf64>
        %24 = memref.load %B[%i, %j] : memref<?x?xf64>
        %25 = arith.addf %23, %24 : f64
        %26 = arith.mulf %20, %25 : f64
        memref.store %26, %A[%i, %j] : memref<?x?xf64>
      }
      linalg.yield
    }
    linalg.generic {indexing_maps = [affine_map<(d0, d1) -> (d0)>, affine_map<(d0, d1) -> (d1)>], iterator_types = ["reduction", "reduction"]}
        ins(%box0, %box1 : memref<?xi1>, memref<?xi1>) attrs = {S2} {
      ^bb0(%27: i1, %28: i1):
      %i = linalg.index 0 : index
      %29 = linalg.index 1 : index
      %at = arith.addi %29, %start : index
      // S2: B[i][j] -= A[i][j];
      %30 = arith.constant -1 : index
      %31 = arith.addi %i, %30 : index
      %32 = arith.constant 0 : index
      %33 = arith.cmpi sge, %31, %32 : index
      %34 = arith.constant -1 : index
      %35 = arith.muli %at, %34 : index
      %36 = arith.constant 2 : index
      %37 = arith.muli %m, %36 : index
      %38 = arith.constant -1 : index
      %39 = arith.addi %37, %38 : index
      %40 = arith.addi %35, %39 : index
      %41 = arith.constant 0 : index
      %42 = arith.cmpi sge, %40, %41 : index
      %43 = arith.constant -1 : index
      %44 = arith.muli %m, %43 : index
      %45 = arith.addi %at, %44 : index
      %46 = arith.constant 0 : index
      %47 = arith.cmpi sge, %45, %46 : index
      %48 = arith.andi %33, %42 : i1
      %49 = arith.andi %48, %47 : i1
      scf.if %49 {
        %50 = arith.constant -1 : index
        %51 = arith.muli %m, %50 : index
        %52 = arith.addi %at, %51 : index
        %53 = memref.load %B[%i, %52] : memref<?x?xf64>
        %54 = arith.constant -1 : index
        %55 = arith.muli %m, %54 : index
        %56 = arith.addi %at, %55 : index
        %57 = memref.load %A[%i, %56] : memref<?x?xf64>
        %58 = arith.subf %53, %57 : f64
        %59 = arith.constant -1 : index
        %60 = arith.muli %m, %59 : index
        %61 = arith.addi %at, %60 : index
        memref.store %58, %B[%i, %61] : memref<?x?xf64>
      }
      linalg.yield
    }
    memref.dealloc %box0 : memref<?xi1>
    memref.dealloc %box1 : memref<?xi1>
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
    %kernel = transform.structured.match ops{["func.func"]} in %root : (!op) -> !op
    // tile i of S1 and i of S2 by 16, and fuse
    %0 = transform.structured.match ops{["linalg.generic"]} attributes {S1} in %root : (!op) -> !op
    %1:2 = transform.structured.tile_using_for %0 tile_sizes [%knob.ti, 0] : (!op, !transform.param<i64>) -> (!op, !op)
    %2 = transform.structured.match ops{["linalg.generic"]} attributes {S2} in %root : (!op) -> !op
    %3:2 = transform.structured.tile_using_for %2 tile_sizes [%knob.ti, 0] : (!op, !transform.param<i64>) -> (!op, !op)
    transform.apply_patterns to %kernel {} {apply_cse} : !op
    %4 = transform.loop.fuse_sibling %1#1 into %3#1 : (!op, !op) -> !op
    // tile j of S1 and j+m of S2 by 16, and fuse
    %5 = transform.structured.match ops{["linalg.generic"]} attributes {S1} in %root : (!op) -> !op
    %6:2 = transform.structured.tile_using_for %5 tile_sizes [0, %knob.tj] : (!op, !transform.param<i64>) -> (!op, !op)
    %7 = transform.structured.match ops{["linalg.generic"]} attributes {S2} in %root : (!op) -> !op
    %8:2 = transform.structured.tile_using_for %7 tile_sizes [0, %knob.tj] : (!op, !transform.param<i64>) -> (!op, !op)
    transform.apply_patterns to %kernel {} {apply_cse} : !op
    %9 = transform.loop.fuse_sibling %6#1 into %8#1 : (!op, !op) -> !op
    // fuse loops i of S1 and i of S2
    %10 = transform.structured.match ops{["linalg.generic"]} attributes {S1} in %root : (!op) -> !op
    %11:2 = transform.structured.tile_using_for %10 tile_sizes [1, 0] : (!op) -> (!op, !op)
    %12 = transform.structured.match ops{["linalg.generic"]} attributes {S2} in %root : (!op) -> !op
    %13:2 = transform.structured.tile_using_for %12 tile_sizes [1, 0] : (!op) -> (!op, !op)
    transform.apply_patterns to %kernel {} {apply_cse} : !op
    %14 = transform.loop.fuse_sibling %11#1 into %13#1 : (!op, !op) -> !op
    transform.yield
  }
}
