# Masked pre-training on ModelNet40's training shapes, without their labels, against the untrained network.
name: mae
scale: paper
seeds: [0]
exhibits: [answer]  # one encoder serves both splits, so validation can be read first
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
