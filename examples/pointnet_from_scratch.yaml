# PointNet from scratch on all of ModelNet40, beside the untrained network under an SVM.
name: pointnet_from_scratch
scale: paper
seeds: [0]
points: 512
grid:
  backbones: [pointnet]
  strategies: [scratch]
  targets: [modelnet40]
  protocols: [finetune, svm]
finetune: {epochs: 30, optimizer: adam, lr: 0.001}
