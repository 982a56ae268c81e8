"""From a design to a bitstream: boards, clocks, the top level and the tool flow."""
