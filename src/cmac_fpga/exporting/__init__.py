"""Verilog, testbench and C for someone else's design."""
