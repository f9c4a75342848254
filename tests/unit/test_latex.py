import re
import shutil
import subprocess
from dataclasses import replace
from itertools import product

import pytest

from pointtransfer.exhibits.tables.latex import as_latex
from pointtransfer.exhibits.tables.markup import Layout

CAPTION = "Generated data, not the real datasets. " * 20
NAME = "MinkowskiNet · Point contrast + normals · Fine-tune · finetune.lr=0.001, width=0.25"
SIZES = list(product([3, 4, 5, 6], [5, 15, 25, 35]))  # some of which just fill the width


def table(rows, columns, name="DGCNN"):
    """Each row is followed by a published one, and no two scores are alike."""
    body = [
        [*labels, *(f"{n}.{column} ± {kind}" for column in range(columns))]
        for n in range(rows)
        for kind, labels in enumerate([(str(n), name), ("", "published by Hadgi et al.")])
    ]
    spans = [("ModelNet40 (generated)", 1), ("ScanObjectNN (generated)", columns - 1)]
    return Layout(["Rank", "Candidate"], spans, ["SVM, last layer"] * columns, body, CAPTION)


def test_a_table_that_fits_stays_whole():
    assert as_latex(table(15, 3)).count(r"\begin{tabular}") == 1


def test_a_cut_table_keeps_each_score_with_its_row_and_its_caption():
    floats = as_latex(table(40, 11, NAME)).split(r"\begin{table}")[1:]
    assert len(floats) > 1 and all(CAPTION in one for one in floats)
    found = []
    for one in floats:
        scores = re.findall(r"(\d+)\.(\d+) \$\\pm\$ (\d)", one)
        assert {(n, c) for n, c, kind in scores if kind == "0"} == {(n, c) for n, c, _ in scores}
        found += scores
    assert len(found) == len(set(found)) == 2 * 40 * 11
    assert all(a == b for a, b in re.findall(r"(?m)^(\d+) & .*? & (\d+)\.", "".join(floats)))


def test_a_rank_is_enough_to_name_a_row_in_a_later_block():
    layout = table(3, 6, NAME)
    first, later = as_latex(replace(layout, body=layout.body[::2])).split(r"\medskip", 1)
    assert "MinkowskiNet" in first and "MinkowskiNet" not in later and "\n2 & 2." in later


def test_each_backbones_best_mean_is_bold_and_nothing_published_or_diverged_is():
    body = [
        ["DGCNN", "Scratch", "9.5 ± 0.1", "80.0"],
        ["DGCNN", "Ours", "10.2 ± 3.0", "80.0"],
        ["", "published", "99.0", "99.0†"],
        ["DGCNN", "Unstable", "diverged in 1 of 3 seeds", "79.9"],
        ["PCT", "Scratch", "5.0", "diverged"],
        ["PCT", "Ours", "4.0", "diverged"],
    ]
    text = as_latex(Layout(["Backbone", "Strategy"], [("Shapes", 2)], ["a", "b"], body, "Scores."))
    assert re.findall(r"\\textbf\{(.*?)\}", text) == ["80.0", "10.2", "80.0", "5.0"]
    assert all(f"\n\\{at}rule\n" in text for at in ("top", "mid", "bottom"))


def test_a_table_in_several_floats_has_one_label():
    assert re.findall(r"\\label\{.*?\}", as_latex(table(60, 3), "my}%grid")) == [
        r"\label{tab:my--grid}"
    ]


@pytest.mark.parametrize("packages", ["", r"\usepackage{booktabs}"])
@pytest.mark.skipif(not shutil.which("pdflatex"), reason="LaTeX is not installed")
def test_wide_and_long_tables_compile_and_fit_the_page(tmp_path, packages):
    tables = list(map(as_latex, [table(2, 11), table(60, 3), table(400, 6, NAME)]))
    tables += [as_latex(table(3, columns, NAME[:letters])) for columns, letters in SIZES]
    page = rf"\documentclass{{article}}{packages}\begin{{document}}"
    (tmp_path / "page.tex").write_text("\n".join([page, *tables, r"\end{document}"]))
    command = ["pdflatex", "-interaction=nonstopmode", "-draftmode", "page.tex"]
    log = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True).stdout
    assert "Overfull" not in log and "too large" not in log
