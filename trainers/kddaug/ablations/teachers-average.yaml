# Table 6: fixed weights for the two teachers.
# Give the teacher of basic.yaml with --teacher.
name: teachers-average
recipe: basic
teacher_weights: average
paraphrase_model: google-bert/bert-base-uncased
precision: fp32
