# How the encoders that come with the package are trained: on generated shapes alone.
# `python examples/shipped_encoders.py` runs this and copies them into the package.
name: shipped_encoders
scale: demo
exhibits: [grid]
seeds: [0]
threads: 1
generated:
  procedural: {classes: 900, train: 60, test: 1}
  modelnet10: {classes: 10, train: 8, test: 4}
plugins:
  coarse_to_fine: {strategy: examples/coarse_to_fine.py}
networks:
  dgcnn_shapes: {width: 0.5}
grid:
  source: procedural
  backbones: [dgcnn_shapes]
  strategies: [coarse_to_fine]
  targets: [modelnet10]  # a small generated stand-in, only as a check that the encoders work
  protocols: [svm]
pretrain:
  points: 512
  epochs: 3
  batch_size: 64
  optimizer: adamw
  lr: 0.003
  weight_decay: 0.05
  warmup_share: 0.05
  precision: bfloat16
  # The generator turns the shapes about the vertical. They stay upright and near the unit sphere.
  rotation: 5
  scaling: 1.1
  shift: 0.05
svm: {points: 512}
