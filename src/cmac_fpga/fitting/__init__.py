"""Fitting on the host: solvers, and the search for settings."""
