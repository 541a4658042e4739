"""Flags, decks, exit statuses and the model file."""

import os
import re
import shutil

import h5py
import numpy as np
import pytest
from csv_tables import QUICK, pair, read, write

FIT = ["fit", "data.csv", "--inputs", "t", "-o", "model.h5", *QUICK]


@pytest.fixture(autouse=True)
def data(ggpcm):
    write("data.csv", **pair())


def test_version(ggpcm):
    assert re.fullmatch(r"ggpcm \d+\.\d+\.\d+\n", ggpcm("--version", ranks=2).stdout)


def test_fit_reports_the_documented_keys_and_shares_out_the_data(ggpcm):
    fit = ggpcm.json(*FIT, "--profile", ranks=2)
    assert {"free_energy", "converged", "iterations", "resumed_from", "engine", "seconds"} <= fit.keys()
    assert (fit["kernel"], fit["method"], fit["resumed_from"]) == ("icm", "map", 0)
    shares = fit["profile"]["read.values"]
    assert len(shares) == 2 and min(shares) > 0 and sum(shares) == fit["values"]
    assert sorted(os.listdir()) == ["data.csv", "model.h5"]


def test_mean_field_terms_make_up_its_free_energy(ggpcm):
    fit = ggpcm.json("fit", "data.csv", "--inputs", "t", "-o", "m.h5", "--method", "mean-field", "--max-iterations", 2)
    terms = fit["terms"]
    total = terms["expected_log_likelihood"] - terms["kl_filters"] - terms["kl_excitations"]
    assert total == pytest.approx(fit["free_energy"], rel=1e-8)


def test_not_converging_is_a_warning(ggpcm):
    fit = ggpcm.json(*FIT, "--max-iterations", 1)
    assert not fit["converged"] and any("converge" in warning for warning in fit["warnings"])


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "subcommand"),
        ([*FIT, "--frobnicate"], "--frobnicate"),
        ([*FIT, "--kernel", "nosuch"], "nosuch"),
        ([*FIT, "--engine", "warp"], "warp"),
        ([*FIT, "--latents", "-1"], "--latents"),
        ([*FIT, "--latents", "2.5"], "--latents"),
        ([*FIT, "--window", "1,2"], "--window"),
        ([*FIT, "--scale", "nan"], "--scale"),
        ([*FIT, "--time-limit", "90"], "HH:MM:SS"),
        ([*FIT, "--outputs", "zeta"], "zeta"),
        ([*FIT, "--log"], "positive"),
        ([*FIT, "--max-memory", "0.0001"], "memory"),
        ([*FIT, "-o", "data.csv"], "overwrite"),
        ([*FIT, "-o", "nowhere/model.h5"], "nowhere"),
        (["fit", "absent.csv", "--inputs", "t", "-o", "model.h5"], "absent.csv"),
        (["fit", "data.csv", "--inputs", "t"], "-o"),
        (["predict", "absent.h5", "--fill", "-o", "out.csv"], "absent.h5"),
        (["predict", "data.csv", "--fill", "-o", "out.csv"], "data.csv"),
        (["compare", "data.csv", "--inputs", "t", "--folds", "1"], "--folds"),
    ],
)
def test_bad_usage_is_named_and_leaves_nothing(ggpcm, arguments, cause):
    assert cause in ggpcm.refuses(*arguments)
    assert os.listdir() == ["data.csv"]


def test_an_error_on_one_rank_is_printed_once(ggpcm):
    values = np.ones(50) + np.arange(50)
    values[-1] = -1
    write("data.csv", t=np.arange(50), a=values)
    assert "row 50" in ggpcm.refuses(*FIT, "--log", ranks=3)


def test_a_flag_overrides_the_deck_and_paths_start_at_the_deck(ggpcm, tmp_path):
    (tmp_path / "run").mkdir()
    shutil.move("data.csv", "run/data.csv")
    deck = """
        data = "data.csv"
        output = "m.h5"
        inputs = ["t"]
        outputs = "a,b"
        kernel = "lcm"
        method = "map"
        log = true
    """
    (tmp_path / "run/deck.toml").write_text(deck)
    fit = ggpcm.json("fit", "--config", "run/deck.toml", "--kernel", "icm", "--outputs", "a", "--log=false")
    assert (fit["kernel"], fit["method"], list(fit["noise_sd"])) == ("icm", "map", ["a"])
    assert (tmp_path / "run/m.h5").exists()


@pytest.mark.parametrize(
    ("deck", "cause"),
    [("kernal = 'icm'", "kernal"), ("\nkernel = ", "line 2"), ("latents = 'x'", "latents"), ("[fit]\na = 1", "'fit'")],
)
def test_a_bad_deck_is_refused(ggpcm, tmp_path, deck, cause):
    (tmp_path / "deck.toml").write_text(deck)
    assert cause in ggpcm.refuses(*FIT, "--config", "deck.toml")


def test_threads_never_outnumber_the_cores(ggpcm):
    cores = len(os.sched_getaffinity(0))
    assert ggpcm.json(*FIT, "--profile")["profile"]["threads"] == [1]
    assert ggpcm.json(*FIT, "--profile", "--threads", 0)["profile"]["threads"] == [cores]
    fit = ggpcm.json(*FIT, "--profile", "--threads", cores + 1, ranks=2)
    assert sum(fit["profile"]["threads"]) <= max(cores, 2) and "--threads" in fit["warnings"][0]


def test_embedded_data_outlive_their_file(ggpcm):
    ggpcm(*FIT)
    os.remove("data.csv")
    ggpcm("predict", "model.h5", "--grid", "t=0:10:1", "-o", "out.csv")
    assert np.isfinite(read("out.csv")["a_mean"]).all()


def test_data_by_reference_may_move_with_the_model_but_not_change(ggpcm):
    ggpcm(*FIT, "--embed-limit", 0)
    os.mkdir("moved")
    shutil.move("model.h5", "moved")
    predict = ["predict", "moved/model.h5", "--grid", "t=0:10:1", "-o", "out.csv"]
    ggpcm(*predict)
    shutil.move("data.csv", "moved")
    ggpcm(*predict)
    write("moved/data.csv", **pair(seed=1))
    assert "has changed" in ggpcm.refuses(*predict)
    os.remove("moved/data.csv")
    assert "--given" in ggpcm.refuses(*predict)


def test_a_newer_or_damaged_model_is_refused(ggpcm):
    ggpcm(*FIT)
    shutil.copy("model.h5", "cut.h5")
    os.truncate("cut.h5", os.path.getsize("cut.h5") // 2)
    assert "cut.h5" in ggpcm.refuses("score", "cut.h5", "--on", "data.csv")
    with h5py.File("model.h5", "r+") as file:
        file["format_version"][...] += 1
    assert "newer" in ggpcm.refuses("score", "model.h5", "--on", "data.csv")


def test_inspect_describes_data_and_models(ggpcm):
    assert "--inputs" in ggpcm("inspect", "data.csv").stdout
    plan = ggpcm.json("inspect", "data.csv", "--inputs", "t", *QUICK)
    fit = ggpcm.json(*FIT)
    assert (plan["engine"], plan["values"], plan["fits_in_memory"]) == (fit["engine"], fit["values"], True)
    model = ggpcm.json("inspect", "model.h5")
    assert (model["content"], model["outputs"]) == ("model", ["a", "b"])
    assert model["free_energy"] == pytest.approx(fit["free_energy"])


def test_a_fit_too_large_for_memory_is_refused_with_advice(ggpcm):
    write("data.csv", **pair(100_000))
    assert "--engine blocks" in ggpcm.refuses(*FIT, "--engine", "dense", "--max-memory", 16)
    few, many = (ggpcm.json("inspect", *FIT[1:], "--engine", "dense", "--ranks", ranks) for ranks in (1, 64))
    assert many["bytes_per_rank"] < few["bytes_per_rank"] / 32


def test_compare_scores_every_value_once_and_random_folds_flatter(ggpcm):
    options = ["data.csv", "--inputs", "t", "--outputs", "a", "--method", "map"]
    compare = ["compare", *options, "--kernels", "icm,lcm", "--folds", 3]
    gaps, scattered = ggpcm.json(*compare), ggpcm.json(*compare, "--random-folds")
    fit = ggpcm.json("fit", *options, "--kernel", "icm", "-o", "model.h5")
    assert list(gaps["kernels"]) == ["icm", "lcm"]
    icm = gaps["kernels"]["icm"]
    assert icm["count"] == fit["values"] and icm["free_energy"] == pytest.approx(fit["free_energy"])
    in_sample = ggpcm.json("score", "model.h5", "--on", "data.csv")["mean"]["rmse"]
    assert in_sample < scattered["kernels"]["icm"]["rmse"] < icm["rmse"] < 1
    assert ggpcm.json(*compare, ranks=2)["kernels"]["icm"]["rmse"] == pytest.approx(icm["rmse"], rel=1e-2)
