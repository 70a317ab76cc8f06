# Table 6: fixed weights for the two teachers.
# Give the teacher of basic.yaml with --teacher.
name: teachers-out-of-distribution
recipe: basic
teacher_weights: out-of-distribution
paraphrase_model: google-bert/bert-base-uncased
precision: fp32
