"""cocotb benches, compiled simulation and the virtual board."""
