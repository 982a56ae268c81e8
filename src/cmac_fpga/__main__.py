import sys

from cmac_fpga.cli import main

sys.exit(main())
