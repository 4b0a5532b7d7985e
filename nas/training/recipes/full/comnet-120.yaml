# CoMNet's ImageNet recipe. The paper gives no batch size, momentum or weight decay; these are ResNet's.
epochs: 120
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
