"""The experiments of the CMAC study (Vulkgryph/cmac-study), repeated in fixed point."""
