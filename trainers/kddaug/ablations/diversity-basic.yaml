# Table 7: `basic` without paraphrases or initial answers. For the other rows, give --keep and --name.
# Give the teacher of basic.yaml with --teacher.
name: diversity-basic
recipe: basic
keep: 0.1
paraphrases: 0
initial_answers: false
precision: fp32
