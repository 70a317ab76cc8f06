# The paper's execution engine, for `kddaug train` and `kddaug compare`.
model: engine
backbone: microsoft/resnet-101
compact: false
hidden_size: 128
batch_size: 64
learning_rate: 0.0001
decay_share: 0
rows_per_image: 1
precision: fp32
