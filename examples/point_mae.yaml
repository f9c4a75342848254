# A transformer and its masked pre-training, both from point_mae.py, beside the untrained network.
# It learns from ModelNet40's training shapes, without their labels.
# The files' paths start at the folder you run in.
name: point_mae
scale: paper
seeds: [0]
plugins:
  point_mae:
    backbone: examples/point_mae.py
    label: Patch transformer
    settings: {blocks: 4, patches: 32, patch_points: 16}
  masked:
    strategy: examples/point_mae.py
    label: Masked patches
    settings: {hidden_share: 0.6, blocks: 2}
    magnitudes: [scaling, rotation, shift]
    cost: 0.7
grid:
  source: modelnet40
  backbones: [point_mae]
  strategies: [masked]
  targets: [modelnet40]
  protocols: [svm, finetune]
points: 256
width: 0.25
threads: 1
pretrain: {epochs: 10, scaling: 1.5, rotation: 0, shift: 0.2}
finetune: {epochs: 3, optimizer: adam, lr: 0.001}
