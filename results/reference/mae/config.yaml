# Masked pre-training on ModelNet40's training shapes, without their labels, against the untrained network.
name: mae
scale: paper
seeds: [0]
grid:
  source: modelnet40
  backbones: [point_vit]
  strategies: [scratch, mae]
  targets: [modelnet40]
  protocols: [svm]
points: 512
width: 0.25
threads: 1
pretrain: {epochs: 22, lr: 0.002}
