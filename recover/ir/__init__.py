"""The IR: whole functions, as every front end lowers them, with their passes and interpreter."""
