"""MALLET as a peer. Its launcher caps the heap at 1 GB and turns assertions on, so Java is called directly."""

import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from cases import CORES, Job, Snapshot
from one_fit import peak_megabytes
from pacing import paused

LAUNCHER = shutil.which("mallet")


def lda(job: Job) -> Iterator[Snapshot]:
    """Sparse Gibbs sampling that learns both priors. The start of the JVM and the reading are off the clock."""
    home, counts = Path(str(LAUNCHER)).resolve().parents[1], job.data.train
    classes = os.pathsep.join([str(home / "class"), str(home / "lib" / "mallet-deps.jar")])
    with tempfile.TemporaryDirectory() as folder:
        with Path(folder, "documents").open("wb") as file:
            for row in counts:
                file.write(np.append(row.sum(), row.indices.repeat(row.data)).astype(">i4").tobytes())
        subprocess.run(["javac", "-cp", classes, "-d", folder, Path(__file__).with_name("PausedLda.java")], check=True)
        command = ["java", "-XX:+UseParallelGC", "-cp", classes + os.pathsep + folder, "PausedLda", folder]
        command += map(str, [counts.shape[1], job.case.topics, CORES, job.seed + 1])
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as java:

            def order(sweeps: int | None) -> None:
                assert java.stdout is not None
                if sweeps is not None:
                    print(sweeps, file=java.stdin, flush=True)
                if java.stdout.readline() != "paused\n":
                    raise RuntimeError("MALLET stopped early; its own message is above.")

            def read() -> dict[str, np.ndarray]:
                order(0)
                return {"topic_word": np.fromfile(Path(folder, "topics"), ">f4").reshape(-1, job.case.topics).T}

            order(None)
            for snapshot in paused(order, read, 1000, job.budget):
                yield snapshot._replace(megabytes=peak_megabytes(java.pid))
