import json

import pytest


def test_bench_gives_records_and_compares_with_them(cli, tmp_path):
    (record,) = json.loads(cli("bench", "sod", "--json", "--threads", "1", "--steps", "3").out)
    assert (record["case"], record["backend"], record["threads"], record["cells"]) == ("sod", "opencl", 1, 200)
    assert record["grind_range_ns"][0] <= record["grind_ns"] <= record["grind_range_ns"][1]
    assert record["peak_bytes_per_cell"] == pytest.approx(8 * 3 * 4, rel=0.5)  # three fields
    assert {"advance_rows", "to_primitive"} < set(record["kernels_ns"])

    saved = tmp_path / "saved.json"
    saved.write_text(json.dumps([record | {"peak_bytes_per_cell": 2 * record["peak_bytes_per_cell"]}]))
    report = cli("bench", "sod", "--threads", "1", "--steps", "1", "--compare", saved).out
    assert "memory -50.0%" in report
    assert "advance_rows" in report


def test_compare_refuses_another_kind_of_file(cli, tmp_path):
    (tmp_path / "saved.json").write_text('{"case": 1}')
    result = cli("bench", "sod", "--compare", tmp_path / "saved.json")
    assert result.status == 2
    assert "not the output of `directrix bench --json`" in result.err
