# CoMNet's longer recipe: comnet-120 with three regularisers. The paper names them but gives no strengths.
epochs: 200
batch_size: 256
optimizer: sgd
learning_rate: 0.1
momentum: 0.9
nesterov: true
weight_decay: 0.0001
schedule: cosine
warmup: 0
crop: resized
flip: true
mixup: 0.2
augment: autoaugment
label_smoothing: 0.1
