"""Random C functions, rewritten rightly and wrongly, with runs as the judge of each verdict."""
