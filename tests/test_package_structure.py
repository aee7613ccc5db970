import ast
import inspect
import re
import subprocess
import sys
from importlib import import_module
from importlib.metadata import metadata
from importlib.util import resolve_name
from pathlib import Path

import pytest

import hopland as hl

SOURCE = Path(hl.__file__).parent
PUBLIC = [f"{module}.{name}" for module in hl.__all__ for name in getattr(hl, module).__all__]
CORES = sorted(path.name for path in SOURCE.glob("_*") if (path / "__init__.py").exists() and path.name != "_io")


@pytest.fixture(params=PUBLIC)
def function(request):
    module, name = request.param.split(".")
    return getattr(getattr(hl, module), name)


def section(function, title):
    found = re.search(rf"^{title}\n-+\n(.*?)(?=^\w[\w ]*\n-{{3}}|\Z)", inspect.getdoc(function), re.M | re.S)
    return found[1] if found else ""


def imported_by(folder):
    for path in folder.rglob("*.py"):
        package = ".".join(path.relative_to(SOURCE.parent).parent.parts)
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                module = resolve_name("." * node.level + (node.module or ""), package)
                yield from (f"{module}.{alias.name}" for alias in node.names)


def test_adata_comes_first_and_options_are_keyword_only(function):
    parameters = inspect.signature(function).parameters
    positional = [name for name, parameter in parameters.items() if parameter.kind != parameter.KEYWORD_ONLY]
    assert len(positional) <= 3
    if ".datasets." not in function.__module__:
        assert positional[0] == ("query" if function.__name__ == "project" else "adata")


def test_docstring_has_every_parameter_the_result_and_an_example(function):
    documented = re.findall(r"\w+", " ".join(re.findall(r"^\S.*", section(function, "Parameters"), re.M)))
    assert sorted(documented) == sorted(inspect.signature(function).parameters)
    assert section(function, "Returns")
    assert f".{function.__name__}(" in section(function, "Examples")


def test_every_public_function_is_in_the_manual():
    page = (Path(__file__).parent.parent / "docs" / "api.md").read_text(encoding="utf-8")
    assert sorted(re.findall(r"^   (\w+\.\w+)$", page, re.M)) == sorted(PUBLIC)


@pytest.mark.parametrize("core", CORES)
def test_cores_know_nothing_of_anndata_or_plots(core):
    banned = re.compile(r"(anndata|scanpy|matplotlib|plotly|hopland\.(_io|tl|pl|pp|get|datasets))\b")
    assert not list(filter(banned.match, imported_by(SOURCE / core)))


@pytest.mark.parametrize("folder", ["_io", "pp", "tl", "get"])
def test_only_plots_import_plotting(folder):
    # Fates take over the colours of the user's labels, which takes Matplotlib's reading of colours and no more.
    banned = re.compile(r"(matplotlib(?!\.colors|\.rcParams)|plotly|hopland\.pl)\b")
    assert not list(filter(banned.match, imported_by(SOURCE / folder)))


@pytest.mark.parametrize("folder", ["_io", "pp", "get", "pl"])
def test_readers_import_no_tool(folder):
    assert not [name for name in imported_by(SOURCE / folder) if name.startswith("hopland.tl")]


def test_io_holds_no_statistics():
    """It takes from the cores the classes that it stores, and only these functions, which check or code the input."""
    allowed = {"looks_unlogged", "crossed", "lineage_members", "lineage_weights"}
    for name in imported_by(SOURCE / "_io"):
        assert not re.match(r"sklearn|scipy\.(stats|linalg|optimize)|hopland\.(_numerics|_inputs)", name)
        module, _, member = name.rpartition(".")
        if module.partition(".")[2].split(".")[0] in CORES and inspect.isfunction(
            getattr(import_module(module), member)
        ):
            assert member in allowed


def test_each_key_is_spelt_out_once():
    is_key = re.compile(
        r"(X_)?(hopland_|chn_|delorean_|landscape_)\w*|X_hopland|chn|landscape|delorean|trend"
    ).fullmatch
    for path in set(SOURCE.rglob("*.py")) - {SOURCE / "_io" / "_keys.py"}:
        constants = [node.value for node in ast.walk(ast.parse(path.read_bytes())) if isinstance(node, ast.Constant)]
        assert not [text for text in constants if isinstance(text, str) and is_key(text)], path


def test_all_of_it_imports_without_the_extras():
    script = (
        "import sys; sys.modules.update(dict.fromkeys(['GPy', 'skfmm', 'plotly', 'distributed']));"
        "import hopland as hl;" + ";".join(f"hl.{name}" for name in PUBLIC)
    )
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.fixture(scope="module")
def fitted():
    adata = hl.datasets.simulated(200, 20)
    hl.tl.chn_fit(adata, "time")
    hl.tl.landscape(adata)
    return adata


@pytest.mark.parametrize(
    ("extra", "package", "call"),
    [
        ("gpy", "GPy", lambda adata: hl.tl.landscape(adata, method="paper")),
        ("fmm", "skfmm", lambda adata: hl.tl.transition_path(adata, "cell0", "cell1")),
        ("plotly", "plotly", lambda adata: hl.pl.interactive(adata)),
    ],
)
def test_a_missing_extra_gives_the_install_line(fitted, monkeypatch, extra, package, call):
    for module in {package, *(name for name in sys.modules if name.startswith(f"{package}."))}:
        monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(ImportError, match=re.escape(f'pip install ".[{extra}]"')):
        call(fitted.copy())
    assert extra in metadata("hopland").get_all("Provides-Extra")
