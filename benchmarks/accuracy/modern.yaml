# The later backbones from scratch on all of ModelNet40, narrow enough for a CPU.
name: modern
scale: paper
seeds: [0]
grid:
  backbones: [pointnext, point_vit]
  strategies: [scratch]
  targets: [modelnet40]
  protocols: [svm, finetune]
points: 512
precision: bfloat16
threads: 1
networks:
  pointnext: {width: 0.5, epochs: {finetune: 26}}
  point_vit: {width: 0.25, epochs: {finetune: 20}, lr: {finetune: 0.003}}
finetune: {optimizer: adamw, lr: 0.004, weight_decay: 0.05, decay_weights_only: true, warmup_share: 0.05, label_smoothing: 0.2}
