# A scale is the defaults that config.yaml overrides. docs/method.md gives paper's sources.

paper:
  generated: null
  width: 1
  threads: 8
  pretrain: {points: 2048, epochs: 100, batch_size: 32, optimizer: adam, lr: 0.001, weight_decay: 0.000001}
  finetune: &transfer {points: 1024, epochs: 200, batch_size: 32, optimizer: sgd, lr: 0.001, weight_decay: 0.000001}
  probe: *transfer
  svm: {points: 1024}
  analysis: {points: 1024}

demo:
  backbones: [pointnet, dgcnn]
  exhibits: [fig2, fig3, fig4, fig5, table2, table3, grid]
  generated:  # how many classes, and shapes a class
    shapenet: {classes: 55, train: 24, test: 6}
    modelnet40: {classes: 20, train: 8, test: 20}
    modelnet10: {classes: 10, train: 8, test: 20}
    scanobjectnn: {classes: 15, train: 20, test: 20}
  width: 0.25
  threads: 1
  pretrain: {points: 128, epochs: 25, batch_size: 32, optimizer: adam, lr: 0.01, weight_decay: 0.000001}
  finetune: {points: 128, epochs: 30, batch_size: 32, optimizer: adam, lr: 0.003, weight_decay: 0.000001}
  probe: {points: 128, epochs: 30, batch_size: 16, optimizer: adam, lr: 0.02, weight_decay: 0.000001}
  svm: {points: 128}
  analysis: {points: 128}

smoke:
  generated:
    shapenet: &tiny {classes: 4, train: 5, test: 2}
    modelnet40: *tiny
    modelnet10: *tiny
    scanobjectnn: *tiny
  width: 0.125
  threads: 1
  pretrain: &brief {points: 64, epochs: 2, batch_size: 8, optimizer: adam, lr: 0.003, weight_decay: 0.000001}
  finetune: *brief
  probe: *brief
  svm: {points: 64}
  analysis: {points: 64}
