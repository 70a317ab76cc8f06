# Table 4: half of the initial answers stay. For the other columns, give --keep-initial and --name.
# Give the teacher of basic.yaml with --teacher.
name: delta-50
recipe: basic
keep_initial: 0.5
paraphrase_model: google-bert/bert-base-uncased
precision: fp32
