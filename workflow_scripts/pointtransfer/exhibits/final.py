"""The job that chooses among a target's candidates, and writes the final model."""

import logging
from pkgutil import resolve_name
from typing import Any

from pointtransfer.cells.answer import Final
from pointtransfer.core.errors import Diverged
from pointtransfer.core.files import copy_file
from pointtransfer.core.records import read_brief, write_record
from pointtransfer.core.resources import Resources
from pointtransfer.exhibits.answer_words import expectation, heading
from pointtransfer.exhibits.intervals import interval
from pointtransfer.exhibits.ranking import Ranking

log = logging.getLogger(__name__)


def run(cell: Final, resources: Resources) -> None:
    ranking = Ranking(cell)
    summary = [heading(ranking), expectation(ranking)]
    log.info("%s. %s", *summary)
    fitted, estimate = _write_model(ranking, resources), None
    if ranking.unbiased and (sample := ranking.unbiased.test):
        estimate = interval(sample)._asdict()
    write_record(cell, winner=ranking.chosen.key, summary=summary, estimate=estimate, **fitted)


def _write_model(ranking: Ranking, resources: Resources) -> dict[str, Any]:
    cell, chosen = ranking.final, ranking.chosen
    if refit := cell.task.refit:
        try:
            return resolve_name(refit)(chosen, cell.model, cell.shows_test, resources)
        except Diverged as error:
            log.warning("Fitting the winner again diverged, so its own model is kept: %s", error)
    copy_file(chosen.model, cell.model)
    splits = ["train", *["validation"] * bool(ranking.folds)]
    return {"fitted_shapes": read_brief(chosen)["fitted_shapes"], "fitted_splits": splits}
