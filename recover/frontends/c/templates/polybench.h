/* Searched last, so that a PolyBench/C kernel can be read without the suite's utilities folder.
   It has only the macros that stand in a kernel's own function. Sizes are the run-time ones. */
#define POLYBENCH_LOOP_BOUND(fixed, variable) variable
#define POLYBENCH_1D(name, A, a) name[a]
#define POLYBENCH_2D(name, A, B, a, b) name[a][b]
#define POLYBENCH_3D(name, A, B, C, a, b, c) name[a][b][c]
#define POLYBENCH_4D(name, A, B, C, D, a, b, c, d) name[a][b][c][d]
#define POLYBENCH_5D(name, A, B, C, D, E, a, b, c, d, e) name[a][b][c][d][e]
