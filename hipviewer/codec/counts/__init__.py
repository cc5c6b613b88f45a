"""Coding a processed mammogram through the detector's whole counts, which it can still be traced back to.

Processing spreads a few counts of noise over many grey levels. docs/methods/codec.md explains.
"""
