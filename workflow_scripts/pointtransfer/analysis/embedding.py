"""t-SNE of the first layer's pooled features."""

from sklearn.manifold import TSNE

from pointtransfer.data.shapes import open_shapes
from pointtransfer.data.sources import refuse_overlap
from pointtransfer.study.analysis_cells import Embedding
from pointtransfer.study.records import write_record
from pointtransfer.study.resources import Resources
from pointtransfer.training.devices import claim_device
from pointtransfer.transfer.encoders import open_encoder
from pointtransfer.transfer.protocol import infer

PERPLEXITY = 30


def run(cell: Embedding, resources: Resources) -> None:
    device, shapes = claim_device(resources), open_shapes(cell.shapes)
    if cell.encoder.pretraining:
        refuse_overlap(cell.encoder.pretraining, shapes)
    encoder = open_encoder(cell.encoder, open_shapes(cell.training), device)
    features = infer(lambda points: encoder.encode(points, pooled=[1]).pooled[1], shapes, device)
    # t-SNE looks at three times the perplexity in neighbours, which a small set does not have.
    perplexity = min(PERPLEXITY, (len(shapes) - 1) / 3)
    embedding = TSNE(2, perplexity=perplexity, init="pca", max_iter=1000, random_state=0)
    write_record(
        cell,
        shapes=len(shapes),
        points=shapes.points_each,
        ids=shapes.ids.tolist(),
        classes=[shapes.classes[label] for label in shapes.labels],
        places=embedding.fit_transform(features).astype(float).round(3).tolist(),
    )
