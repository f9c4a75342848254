# STRL on ModelNet40's training shapes, without their labels, beside the untrained network.
name: strl_modelnet
scale: paper
points: 512
grid:
  source: modelnet40
  backbones: [pointnet]
  strategies: [strl]
  targets: [modelnet40]
  protocols: [svm]
pretrain: {epochs: 25, batch_size: 48}
