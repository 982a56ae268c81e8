"""A model, and its file. docs/settings.md describes the format."""

import json
import zipfile
import zlib
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from cmac_fpga.golden.batch import check_fits
from cmac_fpga.golden.checked import Checked
from cmac_fpga.golden.compositions import Classifier
from cmac_fpga.golden.config import MAX_WEIGHTS, Config
from cmac_fpga.golden.errors import CmacError
from cmac_fpga.golden.files import PathLike, replacing
from cmac_fpga.golden.formats import Ints, Reals

FORMAT = "cmac-fpga model"
VERSION = 2
MAX_FILE_BYTES = 8 * MAX_WEIGHTS + (1 << 24)


class FitRecord(Checked):
    """What `fit` saw, for the report. RMSEs are in the user's units."""

    rows: int = 0
    epochs: int = 0
    curve: tuple[float, ...] = ()
    """The validation RMSE after each epoch."""
    scored_on: str = "training"
    """Which rows `rmse`, `float_rmse` and the model's examples come from."""
    rmse: float | None = None
    float_rmse: float | None = None
    accuracy: float | None = None
    solver: str = "epochs"
    ridge: float | None = None
    validation_rmse: float | None = None
    streaming_rmse: float | None = None
    """The validation RMSE of the search's best model that takes a sample in each clock."""
    streams: bool = False
    candidates: tuple[tuple[int, int, float, bool], ...] = ()
    """Each that the search tried: logic cells, weights, validation RMSE, and whether it streams."""
    baselines: dict[str, float] = {}  # noqa: RUF012 (pydantic copies defaults)
    """On the test rows if there were any, else on validation rows."""
    covered: float | None = None
    colliding: float | None = None


@dataclass(frozen=True, eq=False)
class Model:
    config: Config
    weights: Ints
    record: FitRecord = field(default_factory=FitRecord)
    examples: Reals | None = None
    """Some of the user's rows, inputs and then outputs, for the report's plots."""
    visits: Ints | None = None
    """How many training rows fell in each cell of the first grid."""

    @classmethod
    def untrained(cls, config: Config) -> Self:
        return cls(config, np.zeros(config.table_shape, np.int32))

    def with_weights(self, weights: Ints) -> Self:
        return replace(self, weights=weights)

    @property
    def inputs(self) -> list[str]:
        """The columns of the user's rows: for a binary classifier, its bits."""
        if self.classifier and self.classifier.bits:
            return list(self.classifier.features) or [f"x{n}" for n in range(self.classifier.bits)]
        return [column.name for column in self.config.inputs]

    @property
    def classifier(self) -> Classifier | None:
        spec = self.config.composition
        return spec if isinstance(spec, Classifier) else None

    @property
    def outputs(self) -> list[str]:
        return [column.name for column in self.config.outputs]

    def save(self, path: PathLike) -> None:
        header = {"format": FORMAT, "version": VERSION, "config": self.config.model_dump()}
        header["fit"] = self.record.model_dump()
        arrays = {"weights.npy": self.weights.astype("<i4"), "examples.npy": self.examples}
        arrays["visits.npy"] = self.visits
        with replacing(path) as scratch, zipfile.ZipFile(scratch, "w") as archive:
            # A ZipInfo carries no time, so equal models give equal bytes.
            archive.writestr(zipfile.ZipInfo("model.json"), json.dumps(header, indent=1))
            for name, array in arrays.items():
                if array is not None:
                    entry = zipfile.ZipInfo(name)
                    entry.compress_type = zipfile.ZIP_DEFLATED
                    with archive.open(entry, "w") as member:
                        np.save(member, array, allow_pickle=False)

    @classmethod
    def load(cls, path: PathLike) -> Self:
        with Path(path).open("rb") as file:
            try:
                with zipfile.ZipFile(file) as archive:
                    return cls._read(archive)
            except _NewerFormatError as error:
                raise CmacError(f"{path}: {error}") from None
            except (
                zipfile.BadZipFile,
                zlib.error,
                EOFError,
                LookupError,
                MemoryError,
                OSError,
                RuntimeError,
                TypeError,
                ValueError,
            ) as error:
                raise CmacError(
                    f"{path} is damaged or is not a model ({error}); use a file that `fit` wrote"
                ) from None

    @classmethod
    def _read(cls, archive: zipfile.ZipFile) -> Self:
        if sum(entry.file_size for entry in archive.infolist()) > MAX_FILE_BYTES:
            raise ValueError("it is larger than any model")
        if archive.testzip():
            raise ValueError("a checksum is wrong")
        header = json.loads(archive.read("model.json"))
        if header["format"] != FORMAT:
            raise ValueError(f"its format is {header['format']!r}")
        if header["version"] > VERSION:
            raise _NewerFormatError(f"format {header['version']} is newer; upgrade cmac-fpga")
        config, record = Config.parse(header["config"]), FitRecord.parse(header["fit"])

        def array(name: str) -> Any:
            return np.load(archive.open(name), allow_pickle=False)

        weights = array("weights.npy")
        if weights.shape != config.table_shape:
            raise ValueError(f"its weights are {weights.shape}, not {config.table_shape}")
        check_fits(weights, config.arithmetic.weight, "a weight")
        examples = None
        if record.rows and record.accuracy is None:
            examples = (
                array("examples.npy")
                .astype(np.float64)
                .reshape(-1, len(config.inputs + config.outputs))
            )
        visits = (
            None
            if record.covered is None
            else array("visits.npy").astype(np.int32).reshape(config.cells)
        )
        return cls(config, np.ascontiguousarray(weights, np.int32), record, examples, visits)


class _NewerFormatError(Exception):
    pass
