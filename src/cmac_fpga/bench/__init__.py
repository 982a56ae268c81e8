"""`cmac-fpga bench`: the gateware against the simulators and the best C that we can write."""
