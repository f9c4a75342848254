# Each backbone's fine-tuning rate for ../transfer, chosen from scratch on the validation split.
name: rates_short
scale: paper
seeds: [0]
score_on: validation
datasets:
  ten_classes:
    subset_of: modelnet40
    classes: [bathtub, bed, chair, desk, dresser, monitor, night_stand, sofa, table, toilet]
grid:
  strategies: [scratch]
  targets: [ten_classes]
  protocols: [finetune]
  sweep:
    finetune.lr: [0.001, 0.01]  # 0.1 was worse, and PCT's loss became NaN, which fails a run
points: 512
precision: bfloat16
threads: 1
networks:
  pointmlp: {width: 0.25, epochs: {finetune: 15}}
  minkowski: {width: 0.5, epochs: {finetune: 8}}
  pct: {width: 0.5, epochs: {finetune: 15}}
finetune: {epochs: 30}
