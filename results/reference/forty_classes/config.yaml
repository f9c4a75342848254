# Each backbone from scratch on all of ModelNet40, beside the untrained network under an SVM.
name: forty_classes
scale: paper
seeds: [0]
grid:
  strategies: [scratch]
  targets: [modelnet40]
  protocols: [svm, finetune]
precision: bfloat16
threads: 1
networks:
  pointnet: {epochs: {finetune: 120}}
  dgcnn: {epochs: {finetune: 50}}
  pointmlp: {width: 0.25, points: 512}
  minkowski: {width: 0.5, epochs: {finetune: 10}}
  pct: {width: 0.5}
finetune: {epochs: 20, optimizer: adam, lr: 0.001, label_smoothing: 0.2}
