# Table 5: the CLIP filter keeps a tenth. For the other rows, give --keep and --name.
# Give the teacher of basic.yaml with --teacher.
name: alpha-10
recipe: basic
keep: 0.1
paraphrase_model: google-bert/bert-base-uncased
precision: fp32
