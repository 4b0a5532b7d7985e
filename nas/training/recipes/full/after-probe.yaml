# Fine-tunes a network whose head is trained already. It starts from that head's score, so even a short run gains.
epochs: 15
batch_size: 32
min_batches: 32
optimizer: muon
learning_rate: 0.0002
transformer_rate: 0.0035
weight_decay: 0.05
schedule: one-cycle
warmup: 0.15
label_smoothing: 0.1
frozen: 0.4
frozen_statistics: true
head_scale: 0.05
crop: resized
smallest_crop: 0.35
crop_chance: 0.5
flip: auto
