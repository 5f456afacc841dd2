"""Verified results as typeset mathematics, text, code and pages."""
