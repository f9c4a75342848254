"""t-SNE of the first layer's pooled features."""

from sklearn.manifold import TSNE

from pointtransfer.cells.analysis import Embedding
from pointtransfer.core.records import write_record
from pointtransfer.core.resources import Resources
from pointtransfer.tasks.classification.feature_files import load_features

PERPLEXITY = 30


def run(cell: Embedding, resources: Resources) -> None:
    parts, about = load_features(cell.features)
    shapes = parts["scored"]
    # t-SNE looks at three times the perplexity in neighbours, which a small set does not have.
    perplexity = min(PERPLEXITY, (len(shapes.ids) - 1) / 3)
    embedding = TSNE(2, perplexity=perplexity, init="pca", max_iter=1000, random_state=0)
    write_record(
        cell,
        shapes=len(shapes.ids),
        points=about["points"],
        ids=shapes.ids.tolist(),
        classes=[about["classes"][label] for label in shapes.labels],
        places=embedding.fit_transform(shapes.first).astype(float).round(3).tolist(),
    )
