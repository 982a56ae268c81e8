"""The study's results, from "CMAC on Modern Compute" and its frozen figures (Vulkgryph LLC).

Each is a mean over three seeds, by the value that the experiment varies.
"""

SAMPLES = (50, 200, 1000, 4000)
EFFICIENCY = {
    "surface": dict(zip(SAMPLES, (0.4502, 0.3442, 0.1262, 0.0175), strict=True)),
    "arm": dict(zip(SAMPLES, (1.5635, 1.1420, 0.3978, 0.1697), strict=True)),
}
EFFICIENCY_MLP = {
    "surface": dict(zip(SAMPLES, (0.4876, 0.3778, 0.1550, 0.1465), strict=True)),
    "arm": dict(zip(SAMPLES, (0.8079, 0.5901, 0.4981, 0.3705), strict=True)),
}
SHARED_TILES = {0: 16, 0.01: 13.92, 0.025: 11.08, 0.05: 7.23, 0.09: 1.86, 0.1: 0.83, 0.15: 0}
TILINGS = {4: 0.0379, 8: 0.0223, 16: 0.0149, 32: 0.0124, 64: 0.0117, 128: 0.0114, 256: 0.0113}
WIDTHS = {(32, 0.05): 0.0170, (64, 0.05): 0.0170, (64, 0.025): 0.1232, (128, 0.025): 0.1231}
COVERAGE = {
    500: 0.383,
    1000: 0.316,
    2000: 0.214,
    4000: 0.118,
    8000: 0.0403,
    16_000: 0.0135,
    32_000: 0.0036,
}
TABLES = {64: 0.393, 128: 0.360, 256: 0.245, 512: 0.186, 1024: 0.0131, 16_384: 0.0131}
SHIFT = {"before": 0.0149, "adapted": 0.1904, "frozen": 0.7540}
SHIFT_MLP = {"before": 0.1577, "adapted": 0.3021, "frozen": 0.7450}

PER_CLASS = (1, 5, 10, 50, 100, "all")
MNIST = {
    "hash CMAC": dict(zip(PER_CLASS, (0.355, 0.587, 0.700, 0.837, 0.873, 0.9496), strict=True)),
    "WiSARD": dict(zip(PER_CLASS, (0.398, 0.661, 0.771, 0.863, 0.870, 0.8749), strict=True)),
    "MLP": dict(zip(PER_CLASS, (0.374, 0.663, 0.752, 0.853, 0.874, 0.9718), strict=True)),
}
