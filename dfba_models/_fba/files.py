"""Read model files. What was read is cached on disk, since cobra takes seconds for a large one."""

import gzip
import hashlib
import re
from contextlib import suppress
from functools import partial
from importlib.metadata import version
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import joblib
import numpy as np
from platformdirs import user_cache_dir
from scipy import sparse

from .._utils.typing import Floats, ModelSource
from .._utils.version import __version__
from .network import Network, network_of

if TYPE_CHECKING:
    import cobra

_CACHE_SIZE = "500M"


def read_network(source: ModelSource | Network) -> Network:
    """From a cobra model, or from the path of an SBML, JSON, YAML or MATLAB file."""
    if isinstance(source, Network):
        return source
    if not isinstance(source, str | PathLike):
        if not hasattr(source, "reactions"):
            raise TypeError(f"A model must be a cobra.Model or a path; got {source!r}.")
        return network_of(source)
    path = Path(source).expanduser()
    if not path.is_file():
        raise FileNotFoundError(f"There is no model file at {str(path)!r}.")
    key = hashlib.sha256(path.read_bytes()).hexdigest(), __version__, version("cobra")
    with suppress(OSError):  # no folder is writable
        memory = joblib.Memory(user_cache_dir("dfba_models"), verbose=0)
        read = memory.cache(_read_file, ignore=["path"])
        if not read.check_call_in_cache(path, key):
            memory.reduce_size(_CACHE_SIZE)
        return read(path, key)
    return _read_file(path, key)


def _read_file(path: Path, key: tuple[str, ...]) -> Network:
    """`key` is for the cache alone."""
    try:
        return _parse(path)
    except (
        Exception
    ) as error:  # each format's parser has errors of its own, and none names the file
        raise ValueError(
            f"Cannot read {str(path)!r} as an SBML, JSON, YAML or MATLAB model. {error}"
        ) from error


def _parse(path: Path) -> Network:
    import cobra  # takes seconds, and a cached file never needs it

    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    parsers = {".json": cobra.io.from_json, ".yml": cobra.io.from_yaml, ".yaml": cobra.io.from_yaml}
    if suffix in parsers:
        opener: Any = gzip.open if path.suffix.lower() == ".gz" else open
        with opener(path, "rt", encoding="utf-8-sig") as file:
            return network_of(parsers[suffix](file.read()))
    return _read_matlab(path) if suffix == ".mat" else network_of(_read_sbml(path))


def _read_sbml(path: Path) -> "cobra.Model":
    from cobra.io import sbml

    prefixes = {sbml.F_SPECIE: "M_", sbml.F_REACTION: "R_", sbml.F_GENE: "G_", sbml.F_GROUP: "G_"}
    decoders = {kind: partial(_decoded_id, prefix=prefix) for kind, prefix in prefixes.items()}
    return sbml.read_sbml_model(str(path), f_replace=sbml.F_REPLACE | decoders)


def _decoded_id(id_: str, prefix: str) -> str:
    """cobra reads ``__40__`` as "(". It would read ``__5__`` as a code that aborts GLPK."""

    def decode(match: re.Match[str]) -> str:
        character = chr(int(match[1]))
        return character if character.isprintable() and not character.isspace() else match[0]

    return re.sub(r"__(\d{1,5})__", decode, id_).removeprefix(prefix)


def _read_matlab(path: Path) -> Network:
    """With the COBRA Toolbox's constraints, which cobra leaves out."""
    from cobra.io import load_matlab_model
    from scipy.io import loadmat

    network = network_of(load_matlab_model(str(path)))
    structs = [value for _, value in sorted(loadmat(path).items()) if hasattr(value, "dtype")]
    struct = next(one for one in structs if {"S", "rxns"} <= set(one.dtype.names or ()))
    fields = {name: struct[name][0, 0] for name in struct.dtype.names}
    fields = {name: value for name, value in fields.items() if np.prod(value.shape)}
    if extra := sorted(fields.keys() & {"E", "D", "A"} - _plain_copy_of_s(fields)):
        raise ValueError(
            f"{path.name} has the fields {extra}, which add variables or rows that cannot be read. "
            "Write the constraints in C, d and dsense, or add them to a cobra model."
        )
    n_metabolites = len(network.metabolites)
    network.row_bounds[:n_metabolites] = _row_bounds(fields, "b", "csense", n_metabolites)
    if "C" not in fields:
        return network
    coupling = sparse.csc_array(fields["C"], dtype=np.float64)
    if not {"d", "dsense"} <= fields.keys():
        raise ValueError(f"{path.name} has coupling constraints C, but not their d and dsense.")
    names = [f"row {row + 1} of C" for row in range(coupling.shape[0])]
    return network.with_constraints(names, coupling, _row_bounds(fields, "d", "dsense", len(names)))


def _plain_copy_of_s(fields: dict[str, Any]) -> set[str]:
    return {"A"} if "A" in fields and fields["A"].shape == fields["S"].shape else set()


def _row_bounds(fields: dict[str, Any], side: str, sense: str, n_rows: int) -> Floats:
    values = sparse.csc_array(fields.get(side, np.zeros((n_rows, 1)))).toarray().ravel()
    letters = "".join(np.hstack(np.ravel(fields.get(sense, "E" * n_rows)).tolist())).upper()
    if len(values) != n_rows or len(letters) != n_rows or set(letters) - set("ELG"):
        raise ValueError(f"{side} and {sense} need a number and one of E, L or G for each row.")
    senses = np.array(list(letters))
    lower, upper = np.where(senses == "L", -np.inf, values), np.where(senses == "G", np.inf, values)
    return np.column_stack([lower, upper])
