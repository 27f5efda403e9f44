"""The search for certificates and witnesses. The checker trusts none of it."""
