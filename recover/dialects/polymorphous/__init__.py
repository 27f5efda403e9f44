"""`--ops polymorphous`: the `transform.validator` ops of PolyMorphous (Zhao et al., IPDPS 2025)."""
