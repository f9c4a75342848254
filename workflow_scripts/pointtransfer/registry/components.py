"""The backbones, strategies and protocols by name.

Each is imported only when a cell uses it, so a cell's digest covers its own components alone.
"""

BACKBONES = {
    "pointnet": "pointtransfer.models.pointnet:PointNet",
    "dgcnn": "pointtransfer.models.dgcnn:DGCNN",
    "pointmlp": "pointtransfer.models.pointmlp:PointMLP",
    "minkowski": "pointtransfer.models.minkowski:SRUNet",
    "pct": "pointtransfer.models.pct:PCT",
}
# Segmentation swaps in this network, which is pre-trained by itself. Tables still call it "pct".
FOR_SEGMENTATION = {"pct": "pct_segmentation"}
# A variant's name is its backbone's, an underscore, and what paths call it.
NETWORKS = BACKBONES | {
    "pct_segmentation": "pointtransfer.models.pct_segmentation:SegmentationPCT",
    "dgcnn_shapes": "pointtransfer.models.dgcnn:for_shapes",
    "dgcnn_shapes_k40": "pointtransfer.models.dgcnn:for_shapes_k40",
    "dgcnn_scenes": "pointtransfer.models.dgcnn:for_scenes",
    "votenet": "pointtransfer.models.pointnet2:PointNet2",
    "pvrcnn": "pointtransfer.models.lidar_backbone:LidarBackbone",
}
# Each is built on the network of its name, which is all that pre-training sees of it.
DETECTORS = {
    "votenet": "pointtransfer.tasks.detection.votenet:VoteNet",
    "pvrcnn": "pointtransfer.tasks.detection.pvrcnn:PvRcnn",
}
DEPTHS = {
    "pointnet": 5,
    "dgcnn": 6,
    "pointmlp": 5,
    "minkowski": 5,
    "pct": 10,
    "pct_segmentation": 7,
    "dgcnn_shapes": 5,
    "dgcnn_shapes_k40": 5,
    "dgcnn_scenes": 6,
    "votenet": 6,
    "pvrcnn": 5,
}
LAST_LAYER = -1  # of a plugin, whose depth only a job can find out
PUBLISHED_VOXEL = 0.1

SCRATCH = "scratch"
WITH_NORMALS = "+normals"
REGULARISED_LAYER = 2
REGULARISER = "pointtransfer.pretraining.normals:NormalRegulariser"
STRATEGIES = {
    "supervised": "pointtransfer.pretraining.supervised:Supervised",
    "point_contrast": "pointtransfer.pretraining.point_contrast:PointContrast",
    "shape_contrast": "pointtransfer.pretraining.shape_contrast:ShapeContrast",
    "dae": "pointtransfer.pretraining.dae:DenoisingAutoencoder",
    "strl": "pointtransfer.pretraining.strl:Strl",
    "simclr": "pointtransfer.pretraining.simclr:SimClr",
}
ON_STRL_VIEWS = ("strl", "simclr")  # these train under LARS, and can learn from scans
_POSE = ("scaling", "rotation", "shift")
# The magnitudes that a strategy's views read. One that is not listed is given them all.
MAGNITUDES = {
    "supervised": _POSE,
    "point_contrast": ("crop", *_POSE),
    "shape_contrast": ("crop", *_POSE),
    "dae": ("masked",),
    **dict.fromkeys(ON_STRL_VIEWS, ("scaling", "box_chance", "jitter", "dropped")),
}
STRATEGY_NAMES = (SCRATCH, *(name + end for name in STRATEGIES for end in ("", WITH_NORMALS)))

PROTOCOLS = ("svm", "probe", "finetune")
CORRUPTIONS = ("cutout", "crop", "jitter", "noise")


def family_of(network: str) -> str:
    """The backbone, as tables name it."""
    return network.partition("_")[0] if network in NETWORKS else network
