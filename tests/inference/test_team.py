"""Teams of real processes, on loopback. What each of them does is in `member.py`."""

import json
import os
import re
import socket
import subprocess
import sys

import member
import numpy as np
import pytest

import topiczoo as tz
from topiczoo.cli import main
from topiczoo.inference import team


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def launch(folder, commands, variables=lambda rank: {}):
    """Each process's status, standard output and standard error."""
    inherited = {name: value for name, value in os.environ.items() if not name.lower().endswith("_proxy")}
    options = {"cwd": folder, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    processes = [
        subprocess.Popen([sys.executable, *map(str, command)], env=inherited | variables(rank), **options)
        for rank, command in enumerate(commands)
    ]
    try:
        outputs = [process.communicate(timeout=280) for process in processes]  # less than JAX would wait at exit
    finally:
        for process in processes:
            process.kill()
    return [(process.returncode, *output) for process, output in zip(processes, outputs, strict=True)]


def play(folder, *scenes, size=2):
    port = free_port()
    commands = [[member.__file__, port, size, rank, *scenes] for rank in range(size)]
    return launch(folder, commands, lambda rank: {"JAX_NUM_CPU_DEVICES": "2"})


def succeeded(outcomes):
    assert [status for status, _, _ in outcomes] == [0] * len(outcomes), "\n".join(err for _, _, err in outcomes)
    assert not any("topiczoo: error" in err for _, _, err in outcomes)
    return [out for _, out, _ in outcomes]


def assert_as_on_one_process(folder, name, model, size=2):
    alone, kept = member.fitted(model, distributed=False), [np.load(folder / f"{name}{i}.npz") for i in range(size)]
    for part in ("topic_word", "doc_topic", "history"):
        np.testing.assert_array_equal(kept[0][part], kept[-1][part])
        np.testing.assert_allclose(kept[0][part], getattr(alone, part), atol=1e-3, err_msg=f"{model}: {part}")


def test_a_team_of_one_changes_nothing():
    own, table = team.current(), np.ones((3, 2))
    assert (own.size, own.rank) == (1, 0)
    assert own.sum(table) is own.first(table) is own.joined(table, np.array([0, 3])) is table


def test_a_distributed_fit_needs_the_runtime():
    with pytest.raises(RuntimeError, match=r"Call tz\.connect"):
        member.fitted()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--processes 2", "no effect without --distributed"),
        ("--distributed --method mcmc", "Only SVI is distributed"),
        ("--distributed --coordinator 127.0.0.1", "must be HOST:PORT"),
    ],
)
def test_the_command_line_refuses_flags_that_make_no_team(flags, message, capsys):
    assert main(["fit", "texts.csv", *flags.split()]) == 1
    assert message in capsys.readouterr().err


def test_two_processes_exchange_exactly_and_fit_as_one_does(tmp_path):
    succeeded(play(tmp_path, "collectives", "refusals", "lda"))
    assert_as_on_one_process(tmp_path, "lda", "lda")


@pytest.mark.slow
def test_models_need_no_change_and_later_calls_do_not_wait(tmp_path):
    succeeded(play(tmp_path, "models", "unshared_checkpoint", "later_calls"))
    for name in ("dmr", "mrf", "slda", "ctm"):
        assert_as_on_one_process(tmp_path, name, name)


@pytest.mark.slow
def test_fits_from_disk_on_devices_and_on_shortlists_are_shared_too(tmp_path):
    succeeded(play(tmp_path, "routes"))
    for name in member.ROUTES:
        alone = member.routed(name, tmp_path / "stored", distributed=False)
        for rank in range(2):
            np.testing.assert_allclose(np.load(tmp_path / f"{name}{rank}.npz")["doc_topic"], alone.doc_topic, atol=1e-3)


FAILURES = {  # the scene, the survivor, what it says, and the number of processes that resume
    "kill_1": (0, "LostProcessError: The distributed fit has stopped. Process 0 lost its connection", 2),
    "kill_0": (1, "another has died, most likely process 0|Process 1 lost its connection", 0),
    "raise_1": (0, "Process 1 failed with MemoryError: no room. Look at", 3),
    "raise_0": (1, "Process 0 failed with MemoryError: no room. Look at", 0),
}


@pytest.mark.slow
@pytest.mark.parametrize("scene", FAILURES)
def test_a_failure_ends_all_and_the_fit_resumes_on_any_number(scene, tmp_path):
    (survivor, message, size), outcomes = FAILURES[scene], play(tmp_path, scene)
    assert all(status for status, _, _ in outcomes)
    assert re.search(message, outcomes[survivor][2])
    if size:
        assert succeeded(play(tmp_path, "checkpointed", size=size)) == ["began at step 16\n"] * size
    else:
        member.keep(tmp_path / "resumed", member.fitted(distributed=False, checkpoint=tmp_path / "checkpoint.nc"), 0)
    assert_as_on_one_process(tmp_path, "resumed", "lda", size or 1)


@pytest.mark.slow
def test_a_process_that_ends_before_the_fit_is_not_waited_for(tmp_path):
    waiter, deserter = play(tmp_path, "desertion")
    assert (waiter[0], deserter[0]) == (1, 3)
    assert "cannot start. Process 1 has ended." in waiter[2]


@pytest.mark.slow
def test_under_slurm_only_process_0_prints_and_writes(tmp_path):
    tz.write(member.TRAIN, tmp_path / "counts.mtx")
    fit = ["-m", "topiczoo", "fit", "counts.mtx", "--topics", 4, "--json", "--distributed", "--out"]
    job = {"SLURM_JOB_ID": "1", "SLURM_STEP_NODELIST": "127.0.0.1", "SLURM_NTASKS": "2", "SLURM_LOCALID": "0"}
    job["JAX_COORDINATOR_ADDRESS"] = f"127.0.0.1:{free_port()}"
    outcomes = launch(tmp_path, [[*fit, "0.nc"], [*fit, "1.nc"]], lambda rank: job | {"SLURM_PROCID": str(rank)})
    first, second = succeeded(outcomes)
    assert len(json.loads(first)["topics"]) == 4
    assert not second
    assert [path.name for path in tmp_path.glob("*.nc")] == ["0.nc"]
    outcomes = launch(tmp_path, [[*fit, "0.nc"]] * 2, lambda rank: job | {"SLURM_PROCID": str(rank)})
    assert all(status and "0.nc exists" in err for status, _, err in outcomes)
