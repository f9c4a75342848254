"""t-SNE of the first layer's pooled features."""

import numpy as np
from sklearn.manifold import TSNE

from pointtransfer.cells.analysis import Embedding
from pointtransfer.core.errors import Diverged
from pointtransfer.core.records import write_record
from pointtransfer.core.resources import Resources
from pointtransfer.tasks.classification.feature_files import load_features
from pointtransfer.training.finite import require_comparable, require_finite

PERPLEXITY = 30


def run(cell: Embedding, resources: Resources) -> None:
    parts, about = load_features(cell.features)
    shapes = parts["scored"]
    # t-SNE looks at three times the perplexity in neighbours, which a small set does not have.
    perplexity = min(PERPLEXITY, (len(shapes.ids) - 1) / 3)
    embedding = TSNE(2, perplexity=perplexity, init="pca", max_iter=1000, random_state=0)
    require_comparable(shapes.first)
    if not np.ptp(shapes.first, 0).any():  # its start would be 0 / 0
        raise Diverged("the first layer gives every shape the same features.")
    places = embedding.fit_transform(shapes.first)
    require_finite(places, what="the t-SNE embedding")
    write_record(
        cell,
        shapes=len(shapes.ids),
        points=about["points"],
        ids=shapes.ids.tolist(),
        classes=[about["classes"][label] for label in shapes.labels],
        places=places.astype(float).round(3).tolist(),
    )
