"""Stands in under pytest for the bindings that componentize-py makes from wit/. See tenon_testing.py."""
