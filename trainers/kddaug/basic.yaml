# The paper's `basic` set and its LMH-CSS teacher, for `kddaug augment`.
recipe: basic
train_teacher: true
paraphrase_model: google-bert/bert-base-uncased
hidden_size: 1024
epochs: 30
batch_size: 512
learning_rate: 0.002
decay_share: 0
rows_per_image: 1
min_answer_count: 9
precision: fp32
