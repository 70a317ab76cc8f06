# Table 1's UpDn student, for `kddaug train` and `kddaug compare`.
model: updn
hidden_size: 1024
epochs: 30
batch_size: 512
learning_rate: 0.002
decay_share: 0
rows_per_image: 1
min_answer_count: 9
precision: fp32
finetune_epochs: 5
finetune_learning_rate: 0.0002
