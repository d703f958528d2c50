"""Execute the notebooks, and fail at the first error. With --refresh, store their new outputs."""

import argparse
import os
import tempfile
import time
from pathlib import Path

import nbformat
from nbclient import NotebookClient

ENVIRONMENT = {
    "MPLBACKEND": "module://matplotlib_inline.backend_inline",
    "PYTHONWARNINGS": "ignore:IProgress not found",  # from tqdm, as NumPyro imports it without ipywidgets
    "TQDM_DELAY": "86400",  # a progress bar that waits for a day is never drawn
}


def execute(path: Path) -> nbformat.NotebookNode:
    """In an empty folder, so that a notebook can neither read the checkout nor leave files in it."""
    notebook = nbformat.read(path, as_version=4)
    client = NotebookClient(notebook, kernel_name="python3", timeout=600, record_timing=False, coalesce_streams=True)
    with tempfile.TemporaryDirectory() as folder:
        if os.name == "posix":  # over TCP, the kernel warns that its messages are not encrypted
            client.config.KernelManager.update(transport="ipc", ip=f"{folder}/kernel")
        return client.execute(cwd=folder, env=os.environ | ENVIRONMENT)


def standard_error(notebook: nbformat.NotebookNode) -> str:
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    return "".join(output.text for output in outputs if output.get("name") == "stderr")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("paths", nargs="*", type=Path, help="by default, all the notebooks")
    parser.add_argument("--refresh", action="store_true", help="write the outputs into the notebooks")
    arguments = parser.parse_args()
    for path in arguments.paths or sorted(Path(__file__).parent.glob("*.ipynb")):
        started = time.perf_counter()
        notebook = execute(path)
        print(f"{path.name}: {time.perf_counter() - started:.0f} s", flush=True)
        if warnings := standard_error(notebook):
            print(warnings)
            if arguments.refresh:
                raise SystemExit(f"{path.name} was not refreshed: warnings hold local paths. Fix or catch them.")
        if arguments.refresh:
            nbformat.write(notebook, path)


if __name__ == "__main__":
    main()
