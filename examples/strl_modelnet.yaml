# STRL on ModelNet40's training shapes, without their labels, beside the untrained network.
name: strl_modelnet
scale: paper
seeds: [0]
grid:
  source: modelnet40
  backbones: [pointnet]
  strategies: [strl]
  targets: [modelnet40]
  protocols: [svm]
svm: {points: 1024}
pretrain: {points: 512, epochs: 25, batch_size: 48}
