"""GCC's vector types and the intrinsics of x86 and NEON, lowered to loops over lanes."""
